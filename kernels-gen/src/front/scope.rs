//! The host variables in scope at a point of an `#[offload]` function, and what their declarations reveal.

use proc_macro2::Ident;
use std::rc::Rc;
use syn::ext::IdentExt;
use syn::visit::{self, Visit};

/// Identifies a binding across passes over copies of one function.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct BindingId {
    pub name: String,
    position: (usize, usize),
}

#[derive(Clone)]
pub struct Binding {
    pub id: BindingId,
    pub kind: Kind,
    pub mutable: bool,
    pub form: Form,
}

#[derive(Clone)]
pub enum Kind {
    /// `&[T]` or `&mut [T]`. `numeric` says that `T` is surely a device type.
    Slice {
        mutable: bool,
        numeric: bool,
    },
    Vec {
        numeric: bool,
    },
    /// A fixed array.
    Fixed,
    /// `a..b`.
    Range,
    Closure(Rc<Closure>),
    Other,
}

pub struct Closure {
    pub ident: Ident,
    pub expr: syn::ExprClosure,
    /// The bindings that its free names had where it was written.
    pub free: Vec<(String, Option<BindingId>)>,
}

/// What the variable holds in the generated code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// What the user wrote.
    Plain,
    /// The runtime's stand-in, whose data may be on a device: a `&Slice<T>` or a `Local<T>`.
    Handle,
    /// A reference to the user's `Vec`, in a kernel's serial copy.
    Borrowed,
}

#[derive(Clone, Default)]
pub struct Scope {
    bindings: Vec<Binding>,
}

impl BindingId {
    pub fn of(ident: &Ident) -> BindingId {
        let start = ident.span().start();
        BindingId { name: name(ident), position: (start.line, start.column) }
    }
}

impl Scope {
    pub fn lookup(&self, name: &str) -> Option<&Binding> {
        self.bindings.iter().rev().find(|binding| binding.id.name == name)
    }

    /// The binding that `expr` names, if it is a bare variable.
    pub fn variable(&self, expr: &syn::Expr) -> Option<&Binding> {
        self.lookup(&name(as_ident(expr)?))
    }

    pub fn bind(&mut self, binding: Binding) {
        self.bindings.push(binding);
    }

    /// Binds a pattern's variables, of which nothing is known.
    pub fn bind_pattern(&mut self, pat: &syn::Pat) {
        for (ident, mutable) in pattern_variables(pat) {
            self.bind(Binding { id: BindingId::of(&ident), kind: Kind::Other, mutable, form: Form::Plain });
        }
    }

    /// A mark to give to [`Scope::leave`] at the end of a block.
    pub fn enter(&self) -> usize {
        self.bindings.len()
    }

    pub fn leave(&mut self, mark: usize) {
        self.bindings.truncate(mark);
    }

    /// Whether `id` was bound before `mark` was taken.
    pub fn bound_before(&self, id: &BindingId, mark: usize) -> bool {
        self.bindings[..mark].iter().any(|binding| binding.id == *id)
    }
}

/// An identifier without `r#`.
pub fn name(ident: &Ident) -> String {
    ident.unraw().to_string()
}

pub fn is_capitalised(name: &str) -> bool {
    name.starts_with(char::is_uppercase)
}

/// `expr` without the parentheses and invisible groups round it.
pub fn bare(expr: &syn::Expr) -> &syn::Expr {
    match expr {
        syn::Expr::Paren(inner) => bare(&inner.expr),
        syn::Expr::Group(inner) => bare(&inner.expr),
        _ => expr,
    }
}

pub fn bare_mut(expr: &mut syn::Expr) -> &mut syn::Expr {
    match expr {
        syn::Expr::Paren(inner) => bare_mut(&mut inner.expr),
        syn::Expr::Group(inner) => bare_mut(&mut inner.expr),
        _ => expr,
    }
}

pub fn as_ident(expr: &syn::Expr) -> Option<&Ident> {
    match bare(expr) {
        syn::Expr::Path(path) if path.qself.is_none() => path.path.get_ident(),
        _ => None,
    }
}

/// The variable that `x.a.b` starts from, and the names of its fields. Dereferences are looked through.
pub fn field_path(expr: &syn::Expr) -> Option<(&Ident, Vec<String>)> {
    match bare(expr) {
        syn::Expr::Field(field) => {
            let (root, mut fields) = field_path(&field.base)?;
            fields.push(member_name(&field.member));
            Some((root, fields))
        }
        syn::Expr::Unary(syn::ExprUnary { op: syn::UnOp::Deref(_), expr, .. }) => field_path(expr),
        other => Some((as_ident(other)?, Vec::new())),
    }
}

/// The variable that a chain of fields, indices and dereferences starts from, and whether it has an index.
pub fn place_root(expr: &syn::Expr) -> Option<(&Ident, bool)> {
    match bare(expr) {
        syn::Expr::Index(index) => Some((place_root(&index.expr)?.0, true)),
        syn::Expr::Field(field) => place_root(&field.base),
        syn::Expr::Unary(syn::ExprUnary { op: syn::UnOp::Deref(_), expr, .. }) => place_root(expr),
        other => Some((as_ident(other)?, false)),
    }
}

pub fn member_name(member: &syn::Member) -> String {
    match member {
        syn::Member::Named(ident) => name(ident),
        syn::Member::Unnamed(index) => index.index.to_string(),
    }
}

/// The names in a pattern, and whether each is `mut`. Constants in it look the same and are included.
pub fn pattern_variables(pat: &syn::Pat) -> Vec<(Ident, bool)> {
    struct Variables(Vec<(Ident, bool)>);
    impl Visit<'_> for Variables {
        fn visit_pat_ident(&mut self, pat: &syn::PatIdent) {
            self.0.push((pat.ident.clone(), pat.mutability.is_some()));
            visit::visit_pat_ident(self, pat);
        }
    }
    let mut variables = Variables(Vec::new());
    variables.visit_pat(pat);
    variables.0
}

/// Every identifier among some tokens that could be a variable, with those that a format string holds.
pub fn mentioned_names(tokens: &impl quote::ToTokens) -> Vec<String> {
    use proc_macro2::TokenTree;
    let mut names = Vec::new();
    let mut dots = 0;
    for token in tokens.to_token_stream() {
        match &token {
            TokenTree::Ident(ident) if dots != 1 => names.push(name(ident)),
            TokenTree::Group(group) => names.extend(mentioned_names(&group.stream())),
            TokenTree::Literal(literal) => {
                let word =
                    |rest: &str| rest.chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect();
                names.extend(literal.to_string().split('{').skip(1).map(word));
            }
            _ => {}
        }
        dots = if matches!(&token, TokenTree::Punct(dot) if dot.as_char() == '.') { dots + 1 } else { 0 };
    }
    names
}
