//! What a function's text shows of how long its variables are needed, and of which may borrow from others.

use crate::front::lower::is_standard_macro;
use crate::front::scope::{Binding, BindingId, Kind, Scope};
use crate::front::tokens::*;
use std::collections::HashSet;
use syn::visit::Visit;
use syn::{Expr, Stmt};

/// Tells which variables nothing reads after a kernel, so that it need not store their values.
pub struct Readers {
    /// Every name in the body, once for each time.
    mentions: Vec<String>,
    /// Whether there is a macro that might name a variable by itself.
    has_macro: bool,
    parameters: usize,
}

impl Readers {
    pub fn of(body: &syn::Block, parameters: usize) -> Readers {
        struct Macros(bool);
        impl Visit<'_> for Macros {
            fn visit_macro(&mut self, call: &syn::Macro) {
                self.0 |=
                    !is_standard_macro(&last_name(&call.path)) || call.tokens.to_string().contains("! (");
            }
        }
        let mut macros = Macros(false);
        macros.visit_block(body);
        Readers { mentions: mentioned_names(body), has_macro: macros.0, parameters }
    }

    /// Whether a variable is named only by its declaration and `inside` some code, which runs once for each of those.
    /// `loop_mark` is the scope's at the innermost loop round that code.
    pub fn is_only_read_by(
        &self,
        binding: &Binding,
        inside: &[String],
        scope: &Scope,
        loop_mark: usize,
    ) -> bool {
        let count = |names: &[String]| names.iter().filter(|known| *known == binding.name()).count();
        let is_fresh = !scope.bound_before(&binding.id, loop_mark.max(self.parameters));
        is_fresh && !self.has_macro && count(&self.mentions) == 1 + count(inside)
    }
}

/// A region borrows all its variables at its start. That would not compile if one borrowed from another, and the
/// user's code were done with it before it turned to the other.
#[derive(Clone, Default)]
pub struct Owners {
    /// The variables that borrow nothing from the function's others.
    independent: HashSet<BindingId>,
    /// Those that are declared without a value.
    unset: HashSet<BindingId>,
}

impl Owners {
    pub fn of_parameters(parameters: &[Binding]) -> Owners {
        let independent =
            parameters.iter().filter(|it| !it.mutable || it.borrows().is_none()).map(|it| it.id.clone());
        Owners { independent: independent.collect(), unset: HashSet::new() }
    }

    /// `scope` is the one before the statement.
    pub fn declare(&mut self, stmt: &Stmt, scope: &Scope) {
        let Stmt::Local(local) = stmt else { return };
        let declared = pattern_variables(&local.pat).into_iter().map(|(ident, _)| BindingId::of(&ident));
        match &local.init {
            Some(init) if self.owns(&init.expr, scope) => self.independent.extend(declared),
            Some(_) => {}
            None => self.unset.extend(declared),
        }
    }

    /// Notes the counter of a loop over a range.
    pub fn count(&mut self, repeat: &syn::ExprForLoop) {
        let counters = pattern_variables(&repeat.pat)
            .into_iter()
            .filter(|_| matches!(bare(&repeat.expr), Expr::Range(_)));
        self.independent.extend(counters.map(|(ident, _)| BindingId::of(&ident)));
    }

    fn owns(&self, value: &Expr, scope: &Scope) -> bool {
        match bare(value) {
            Expr::Lit(_) | Expr::Binary(_) | Expr::Cast(_) => true,
            Expr::Unary(unary) => matches!(unary.op, syn::UnOp::Neg(_)),
            Expr::Path(_) => scope.variable(value).is_none_or(Binding::is_scalar),
            Expr::Tuple(syn::ExprTuple { elems, .. }) | Expr::Array(syn::ExprArray { elems, .. }) => {
                elems.iter().all(|part| self.owns(part, scope))
            }
            Expr::Repeat(repeat) => self.owns(&repeat.expr, scope),
            Expr::Macro(call) => {
                call.mac.path.is_ident("vec")
                    && repetition(&call.mac).is_ok_and(|(element, _)| self.owns(&element, scope))
            }
            Expr::Call(call) => ["zero", "one", "of", "zeros"]
                .iter()
                .any(|known| spelling(&call.func).ends_with(&format!("::{known}"))),
            Expr::MethodCall(call) => {
                let method = name(&call.method);
                crate::builtins::is_float_method(&method)
                    || ["len", "nrows", "ncols", "dim", "to_vec", "to_owned"].contains(&&*method)
            }
            _ => false,
        }
    }

    pub fn can_be_lent_at_once(&self, stmts: &[Stmt], scope: &Scope) -> bool {
        let variables =
            |stmt| mentioned_names(stmt).iter().filter_map(|name| scope.spelled(name)).collect::<Vec<_>>();
        let all: Vec<_> = stmts.iter().map(variables).collect();
        let is_in_last = |binding: &Binding| {
            all.last().is_some_and(|last| last.iter().any(|other| other.id == binding.id))
        };
        all.iter().flatten().all(|binding| {
            let may_borrow = !binding.is_scalar() && !self.independent.contains(&binding.id);
            let is_kept_throughout = is_in_last(binding) && !matches!(binding.kind, Kind::Closure(_));
            !self.unset.contains(&binding.id) && (!may_borrow || is_kept_throughout)
        })
    }
}
