//! Integer expressions in a normal form, so that indices can be compared and their strides read off.
//!
//! A stride is often a parameter, as `n` is in `j * n + i`, so the form is a polynomial. It is affine in a counter
//! where [`Polynomial::along`] succeeds.

use crate::ir::{BinaryOp, UnaryOp};
use crate::low::{self, Expr, Stmt, VarId};
use crate::types::Scalar;
use std::collections::{BTreeMap, HashMap, HashSet};

/// Products that would have more terms than this are not multiplied out.
const MOST_TERMS: usize = 32;

/// A value that is not a sum or a product of others: an index into a table of one [`Forms`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Atom(usize);

/// A sum of products of atoms, modulo 2⁶⁴. Each product's atoms ascend, and no coefficient is zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Polynomial(BTreeMap<Vec<Atom>, i64>);

impl Polynomial {
    pub fn constant(value: i64) -> Self {
        Self::from_terms([(Vec::new(), value)])
    }

    pub fn atom(atom: Atom) -> Self {
        Self::from_terms([(vec![atom], 1)])
    }

    fn from_terms(terms: impl IntoIterator<Item = (Vec<Atom>, i64)>) -> Self {
        let mut sum = BTreeMap::<_, i64>::new();
        for (atoms, coefficient) in terms {
            let total = sum.entry(atoms).or_default();
            *total = total.wrapping_add(coefficient);
        }
        sum.retain(|_, coefficient| *coefficient != 0);
        Self(sum)
    }

    pub fn terms(&self) -> impl Iterator<Item = (&[Atom], i64)> {
        self.0.iter().map(|(atoms, coefficient)| (&atoms[..], *coefficient))
    }

    pub fn atoms(&self) -> impl Iterator<Item = Atom> {
        self.0.keys().flatten().copied()
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.atoms().next().is_none().then(|| self.0.values().sum())
    }

    /// The terms that have atoms, and the constant.
    pub fn split_constant(&self) -> (Self, i64) {
        let mut rest = self.clone();
        let constant = rest.0.remove(&Vec::new());
        (rest, constant.unwrap_or(0))
    }

    pub fn plus(&self, other: &Self) -> Self {
        Self::from_terms(self.0.clone().into_iter().chain(other.0.clone()))
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.plus(&other.times(&Self::constant(-1)))
    }

    pub fn times(&self, other: &Self) -> Self {
        let pairs = self.terms().flat_map(|left| other.terms().map(move |right| (left, right)));
        Self::from_terms(pairs.map(|((left, a), (right, b))| {
            let mut atoms = [left, right].concat();
            atoms.sort_unstable();
            (atoms, a.wrapping_mul(b))
        }))
    }

    /// `(stride, rest)` such that this is `stride * atom + rest`, unless the atom is multiplied by itself. Other
    /// atoms may still depend on it: see [`Forms::varies_with`].
    pub fn along(&self, atom: Atom) -> Option<(Self, Self)> {
        let (mut stride, mut rest) = (Vec::new(), Vec::new());
        for (atoms, coefficient) in self.terms() {
            let others: Vec<_> = atoms.iter().copied().filter(|other| *other != atom).collect();
            match atoms.len() - others.len() {
                0 => rest.push((others, coefficient)),
                1 => stride.push((others, coefficient)),
                _ => return None,
            }
        }
        Some((Self::from_terms(stride), Self::from_terms(rest)))
    }
}

/// The normal forms of the expressions in one body.
///
/// Two expressions with one form have one value wherever both can be evaluated, provided that no
/// [mutable](Forms::is_stable) variable is involved. Floats and conditions are atoms, so that holds for them too.
#[derive(Default)]
pub struct Forms {
    lets: HashMap<VarId, Polynomial>,
    mutable: HashSet<VarId>,
    /// Each atom's expression as it was first met, and its operands' forms.
    atoms: Vec<(Expr, Vec<Polynomial>)>,
    /// By an operation with blank operands, and their forms.
    known: HashMap<(Expr, Vec<Polynomial>), Atom>,
    /// The variables that each atom depends on, by way of `Let`s and the indices of loads too.
    roots: Vec<HashSet<VarId>>,
    types: Vec<Scalar>,
    param_types: Vec<Scalar>,
    follows: Follows,
}

/// The arithmetic that is looked into.
#[derive(Clone, Copy, Default, PartialEq)]
enum Follows {
    #[default]
    Wide,
    /// That of 32 bits too, whose forms hold modulo 2³².
    Words,
    All,
}

impl Forms {
    /// Forms that prove things: only 64-bit arithmetic is looked into.
    pub fn exact(kernel: &low::Kernel, body: &[Stmt]) -> Self {
        Self::new(kernel, body, Follows::Wide)
    }

    /// Forms that guide choices: narrow integers are presumed not to wrap.
    pub fn likely(kernel: &low::Kernel, body: &[Stmt]) -> Self {
        Self::new(kernel, body, Follows::All)
    }

    /// Forms that prove things of code that computes indices in 32 bits. A form holds modulo its expression's width.
    pub fn modular(kernel: &low::Kernel, body: &[Stmt]) -> Self {
        Self::new(kernel, body, Follows::Words)
    }

    fn new(kernel: &low::Kernel, body: &[Stmt], follows: Follows) -> Self {
        let types = kernel.vars.iter().map(|var| var.ty).collect();
        let param_types = kernel.params.iter().map(|param| param.ty).collect();
        let mut forms = Self { types, param_types, follows, ..Self::default() };
        low::walk(body, &mut |stmt| match stmt {
            Stmt::Declare(var, _) | Stmt::Assign(var, _) => _ = forms.mutable.insert(*var),
            _ => {}
        });
        low::walk(body, &mut |stmt| {
            if let Stmt::Let(var, value) = stmt {
                forms.define(*var, value);
            }
        });
        forms
    }

    /// A load, or a copy of something that changes, is a value of its own.
    fn define(&mut self, var: VarId, value: &Expr) {
        let form = self.of(value);
        if value.any(|part| matches!(part, Expr::Load(_))) || !self.is_stable(&form) {
            let own = self.var(var);
            let mut roots: HashSet<_> = form.atoms().flat_map(|atom| &self.roots[atom.0]).copied().collect();
            roots.retain(|root| !self.mutable.contains(root));
            self.roots[own.0].extend(roots);
        } else {
            self.lets.insert(var, form);
        }
    }

    /// The atom of a counter, or of another variable that no `Let` explains.
    pub fn var(&mut self, var: VarId) -> Atom {
        self.atom(&Expr::Var(var), Vec::new())
    }

    pub fn of(&mut self, expr: &Expr) -> Polynomial {
        let ty = expr.type_by(&|var| self.types[var.0], &|param| self.param_types[param.0]);
        let narrowest = match self.follows {
            Follows::Wide => 8,
            Follows::Words => 4,
            Follows::All => 1,
        };
        let is_followed = ty.is_integer() && ty.bytes() >= narrowest;
        let is_transparent = matches!(expr, Expr::Cast(_, operand) if {
            let from = operand.type_by(&|var| self.types[var.0], &|param| self.param_types[param.0]);
            from.is_integer() && (from.bytes() >= ty.bytes() || self.follows == Follows::All)
        });
        let mut parts = Vec::new();
        expr.children(&mut |child| parts.push(self.of(child)));
        match (expr, &parts[..]) {
            (Expr::Var(var), _) if self.lets.contains_key(var) => self.lets[var].clone(),
            _ if !is_followed => Polynomial::atom(self.atom(expr, parts)),
            (Expr::Const(Scalar::U32, leaf), _) if self.follows == Follows::Words => {
                Polynomial::constant((*leaf as i32).into())
            }
            (Expr::Const(_, leaf), _) => Polynomial::constant(*leaf as i64),
            (Expr::Cast(..), [operand]) if is_transparent => operand.clone(),
            (Expr::Unary(UnaryOp::Neg, _), [operand]) => Polynomial::default().minus(operand),
            (Expr::Binary(BinaryOp::Add, ..), [left, right]) => left.plus(right),
            (Expr::Binary(BinaryOp::Sub, ..), [left, right]) => left.minus(right),
            (Expr::Binary(BinaryOp::Mul, ..), [left, right])
                if left.0.len() * right.0.len() <= MOST_TERMS =>
            {
                left.times(right)
            }
            (Expr::Binary(BinaryOp::Shl, _, amount), [left, _])
                if amount.leaf().is_some_and(|by| by < 32) =>
            {
                left.times(&Polynomial::constant(1 << amount.leaf().unwrap_or(0)))
            }
            _ => Polynomial::atom(self.atom(expr, parts)),
        }
    }

    fn atom(&mut self, expr: &Expr, operands: Vec<Polynomial>) -> Atom {
        let mut operation = expr.clone();
        operation.children_mut(&mut |child| {
            *child =
                Expr::Const(child.type_by(&|var| self.types[var.0], &|param| self.param_types[param.0]), 0);
        });
        let next = Atom(self.atoms.len());
        let atom = *self.known.entry((operation, operands.clone())).or_insert(next);
        if atom == next {
            let inner = operands.iter().flat_map(Polynomial::atoms).flat_map(|part| &self.roots[part.0]);
            let own = if let Expr::Var(var) = expr { Some(*var) } else { None };
            self.roots.push(inner.copied().chain(own).collect());
            self.atoms.push((expr.clone(), operands));
        }
        atom
    }

    /// An expression that has the atom's value where the atom was first met, and the forms of its operands.
    pub fn meaning(&self, atom: Atom) -> (&Expr, &[Polynomial]) {
        (&self.atoms[atom.0].0, &self.atoms[atom.0].1)
    }

    /// Whether the form depends on a variable, also by way of a load's index.
    pub fn varies_with(&self, form: &Polynomial, var: VarId) -> bool {
        form.atoms().any(|atom| self.roots[atom.0].contains(&var))
    }

    /// Whether the form reads no mutable variable.
    pub fn is_stable(&self, form: &Polynomial) -> bool {
        form.atoms().all(|atom| self.roots[atom.0].is_disjoint(&self.mutable))
    }

    /// How far `index` moves when `counter` goes up by one, if that is the same at each step. A copy of a mutable
    /// variable, and a load from an array that the loop changes, are the caller's to look for.
    pub fn stride(&mut self, index: &Expr, counter: VarId) -> Option<Polynomial> {
        let (stride, rest) = self.of(index).along(self.var(counter))?;
        let is_fixed = |form: &Polynomial| !self.varies_with(form, counter) && self.is_stable(form);
        (is_fixed(&stride) && is_fixed(&rest)).then_some(stride)
    }
}
