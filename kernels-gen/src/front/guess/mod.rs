//! Guesses what rustc will answer, so that the macro can link and plan a kernel as the runtime will.
//!
//! That tells it which loops to make kernels and which to refuse, and gives the text that `cargo expand` shows. A
//! guess reaches no device: each kernel is linked again with rustc's own answers.

mod calls;
mod infer;
mod types;

pub use types::rank_of;

use super::hints::{Function, Hints};
use super::lower::captures::{HostPath, Need};
use super::lower::{Lowered, Lowerer};
use super::routine::lower_routine;
use crate::builtins;
use crate::ir::{Body, CaptureId, Expr, Hole, Op, Var};
use crate::link::answers::{Argument, Filling, Instance, Shape};
use crate::link::ty::Ty;
use crate::low::fold;
use crate::types::Scalar;
use infer::{Answer, Inference};
use std::collections::HashMap;
use std::sync::Arc;
use types::{Extent, Generics, Guess, Id, Types};

pub struct Guessed {
    pub instance: Instance,
    pub shapes: Vec<Shape>,
    /// For each of the launch's arguments, the position of the capture that holds it.
    pub owners: Vec<usize>,
    pub growing: Vec<CaptureId>,
    /// The functions from other files that it calls.
    pub unseen: Vec<String>,
}

/// `signature` is that of the function round the kernel.
pub fn guess(lowered: &Lowered, signature: &syn::Signature, hints: &Hints) -> Guessed {
    let mut guesser = Guesser {
        types: Types::new(hints),
        routines: HashMap::new(),
        unseen: Vec::new(),
        owners: Vec::new(),
        growing: Vec::new(),
    };
    let types = &mut guesser.types;
    let mut generics = hints.own(signature).map(|own| types.signature(own).0).unwrap_or_default();
    types.parameters(&signature.generics, &mut generics);
    let capture = |path: &HostPath| {
        let declared = path.binding.as_ref().and_then(|binding| binding.ty.as_deref());
        let root = declared.map(|ty| types.written(ty, &generics)).unwrap_or_else(|| types.free());
        path.fields.iter().fold(root, |whole, field| types.field(whole, field))
    };
    let captures: Vec<_> = lowered.paths.iter().map(capture).collect();
    let instance = guesser.instance(lowered, &generics, captures.clone(), None);
    let shape = |(n, (id, path)): (usize, (&Id, &HostPath))| guesser.shape(*id, path.need, &path.name(), n);
    let shapes = captures.iter().zip(&lowered.paths).enumerate().map(shape).collect();
    Guessed { instance, shapes, owners: guesser.owners, growing: guesser.growing, unseen: guesser.unseen }
}

struct Guesser<'a> {
    types: Types<'a>,
    /// By a routine's or a constant's text and types. It is absent while that is being worked out.
    routines: HashMap<String, Option<Filling>>,
    unseen: Vec<String>,
    owners: Vec<usize>,
    growing: Vec<CaptureId>,
}

impl<'a> Guesser<'a> {
    /// `signature` has the types of the parameters and of the result.
    fn instance(
        &mut self,
        lowered: &Lowered,
        generics: &Generics,
        captures: Vec<Id>,
        signature: Option<(Vec<Id>, Id)>,
    ) -> Instance {
        let (params, result) = signature.unwrap_or_else(|| (Vec::new(), self.types.free()));
        let mut inference = Inference::new(&mut self.types, lowered, generics, captures);
        lowered
            .body
            .params
            .iter()
            .zip(params)
            .for_each(|(var, id)| _ = inference.types.unify(inference.vars[var.index()], id));
        inference.body(result);
        let answers = inference.answers.into_iter().zip(&lowered.body.holes);
        let holes = answers.map(|(answer, spelling)| self.filling(answer, spelling)).collect();
        Instance { body: lowered.body.clone(), holes, ..Instance::default() }
    }

    fn filling(&mut self, answer: Answer<'a>, spelling: &str) -> Filling {
        match answer {
            Answer::Builtin => Filling::Builtin,
            Answer::Type(id) => Filling::Type(self.types.linked(id)),
            Answer::Constant(id) => self.constant(id, spelling),
            Answer::Routine(function, generics) => self.routine(function, &generics),
            Answer::Unseen(id) => {
                self.unseen.push(spelling.into());
                Filling::Unseen(self.types.linked(id))
            }
            Answer::Unusable(what) => Filling::Unusable(what),
        }
    }

    /// Works something out once, unless it needs itself.
    fn once(&mut self, key: String, name: &str, work: impl FnOnce(&mut Self) -> Filling) -> Filling {
        if let Some(known) = self.routines.get(&key) {
            let recursive = || {
                Filling::Unusable(format!(
                    "call `{name}`, which calls itself: devices have no stack, so write a loop"
                ))
            };
            return known.clone().unwrap_or_else(recursive);
        }
        self.routines.insert(key.clone(), None);
        let filling = work(self);
        self.routines.insert(key, Some(filling.clone()));
        filling
    }

    fn routine(&mut self, function: &Function, given: &Generics) -> Filling {
        let types: std::collections::BTreeMap<_, _> =
            given.iter().map(|(name, id)| (name, self.types.linked(*id))).collect();
        self.once(format!("{function:p}{types:?}"), &function.name, |this| {
            let (Ok(signature), Ok(body)) =
                (syn::parse_str(&function.signature), syn::parse_str(&function.body))
            else {
                return Filling::Builtin;
            };
            let lowered = lower_routine(&signature, &body, this.types.hints).lowered;
            if let Some(refusal) = lowered.report.refusals.first() {
                return Filling::Unusable(format!("call `{}`, in which {}", function.name, refusal.reason));
            }
            let (generics, params, result) = this.types.signature(function);
            generics.iter().for_each(|(name, &id)| _ = this.types.unify(id, given[name]));
            Filling::Routine(this.instance(&lowered, &generics, Vec::new(), Some((params, result))).into())
        })
    }

    fn constant(&mut self, id: Id, spelling: &str) -> Filling {
        let (hints, path) = (self.types.hints, spelling.trim_end_matches("()"));
        let (owner, name) = path.rsplit_once("::").map_or((None, path), |(owner, name)| (Some(owner), name));
        if let Some(function) = hints.functions(name, true).next().filter(|_| path == spelling) {
            let generics = self.types.signature(function).0;
            return match self.routine(function, &generics) {
                Filling::Routine(routine) => Filling::Function(routine),
                other => other,
            };
        }
        let written: Option<syn::Expr> = syn::parse_str(spelling).ok();
        let value = hints
            .constant(None, name)
            .or_else(|| hints.constant(owner, name))
            .and_then(|known| syn::parse_str(known.value.as_ref()?).ok());
        let number = written.as_ref().and_then(|written| self.types.evaluate(written, 8));
        let ty = match self.types.get(id) {
            Guess::Array(element, Extent::Slice) => Ty::Array(self.types.linked(element).into(), 0),
            _ => self.types.linked(id),
        };
        let leaf = match (&ty, number) {
            (Ty::Scalar(scalar), Some(number)) if scalar.is_integer() => Some(number as u64),
            (Ty::Code(code), _) => {
                code.variants.iter().find(|variant| variant.0 == name).map(|variant| variant.1 as u64)
            }
            (Ty::Enum(choice), _) => choice.position(name).map(|position| position as u64),
            (Ty::Scalar(scalar), _) if value.is_none() => standard_constant(*scalar, name, path),
            _ => (matches!(name, "default" | "zero") && path != spelling).then_some(0),
        };
        match (leaf, value.or(written.filter(|written| matches!(written, syn::Expr::Cast(_))))) {
            (Some(leaf), _) => Filling::Value(ty, vec![leaf]),
            (_, Some(value)) => self.once(format!("{spelling}{ty:?}"), name, |this| {
                this.computed(value, id).unwrap_or(Filling::Unseen(ty))
            }),
            _ if builtins::is_value(name) && matches!(ty, Ty::Scalar(_)) => {
                let call = Op::Call { name: name.into(), is_method: false, callee: None, ty: Some(Hole(0)) };
                Filling::Routine(synthetic(0, call.of([]), Filling::Type(ty)))
            }
            _ => Filling::Unseen(ty),
        }
    }

    /// A constant as a routine without parameters, if its value is plain arithmetic.
    fn computed(&mut self, value: syn::Expr, id: Id) -> Option<Filling> {
        let value = match value {
            syn::Expr::Cast(syn::ExprCast { expr, ty, .. }) => {
                syn::parse_quote!(({ let value = #expr; value as #ty }))
            }
            other => other,
        };
        let lowered =
            Lowerer::new(None, self.types.hints, String::new(), proc_macro2::Span::call_site().into())
                .routine(&mut [], &[], &mut syn::parse_quote!({ #value }), false);
        let is_plain =
            !lowered.body.value.any(&|part| matches!(part.op, Op::Call { .. } | Op::While | Op::For(_)));
        (is_plain && lowered.report.is_empty()).then(|| {
            Filling::Routine(
                self.instance(&lowered, &Generics::new(), Vec::new(), Some((Vec::new(), id))).into(),
            )
        })
    }

    fn argument(&mut self, ty: Ty, need: Need, owner: usize) -> Argument {
        self.owners.push(owner);
        Argument { id: CaptureId(self.owners.len() as u32 - 1), ty, is_mutable: need != Need::Shared }
    }

    fn shape(&mut self, id: Id, need: Need, name: &str, owner: usize) -> Shape {
        let ty = self.types.linked(id);
        let array = match self.types.get(id) {
            _ if need == Need::Output => return Shape::Output(self.argument(ty, need, owner).id),
            Guess::Array(element, Extent::Slice) if need == Need::Push => {
                if let Guess::Array(_, Extent::Slice) = self.types.get(element) {
                    let usize = self.types.scalar(Scalar::U64);
                    let fields =
                        [("items", element), ("lens", self.types.add(Guess::Array(usize, Extent::Slice)))];
                    return Shape::Struct(
                        fields.map(|(field, id)| (field, self.shape(id, need, name, owner))).into(),
                    );
                }
                let (ty, count) = (self.types.linked(element), self.argument(ty, need, owner).id);
                let array = self.argument(ty, need, owner);
                self.growing.push(array.id);
                return Shape::Growing(array, count);
            }
            Guess::Array(mut element, extent) => {
                let mut rank = 1;
                while let Guess::Array(inner, Extent::Slice) = self.types.get(element) {
                    (element, rank) = (inner, rank + 1);
                }
                let ty = self.types.linked(element);
                match (self.argument(ty, need, owner), extent) {
                    (array, _) if rank > 1 => Shape::Rows { array, rank, lens: None },
                    (array, Extent::Axes(rank)) => Shape::Strided { array, rank, is_standard: true },
                    (array, Extent::Fixed(len)) => Shape::Slice(array, Some(len)),
                    (array, Extent::Slice) => Shape::Slice(array, None),
                }
            }
            Guess::Named(kind, parts) if kind == "Range" => {
                return Shape::Range(
                    [0, 1].map(|_| self.shape(parts[0], Need::Shared, name, owner)).into(),
                    false,
                );
            }
            Guess::Function(params, result) => {
                let args = (0..params.len() as u32).map(|n| Var(n).into());
                let call = Op::Call { name: name.into(), is_method: false, callee: Some(Hole(0)), ty: None }
                    .with(args);
                self.unseen.push(name.into());
                return Shape::Function(
                    synthetic(params.len(), call, Filling::Unseen(self.types.linked(result))),
                    Vec::new(),
                );
            }
            _ if ty.obstacle().is_none() => return Shape::Value(self.argument(ty, need, owner)),
            _ => {
                let fields = self.types.fields(id, "").into_iter();
                Shape::Struct(
                    fields
                        .map(|(field, id)| {
                            (&*field.leak(), self.shape(id, need.min(Need::Mutable), name, owner))
                        })
                        .collect(),
                )
            }
        };
        Shape::Pointer(array.into())
    }
}

/// A routine that is one expression with one hole.
fn synthetic(params: usize, value: Expr, filling: Filling) -> Arc<Instance> {
    let (vars, holes) = (vec![String::new(); params], vec![String::new()]);
    let body = Body {
        params: (0..params as u32).map(Var).collect(),
        value,
        vars,
        holes,
        positions: vec![(0, 0)],
        ..Body::default()
    };
    Instance { body, holes: vec![filling], ..Instance::default() }.into()
}

fn standard_constant(scalar: Scalar, name: &str, path: &str) -> Option<u64> {
    let single = scalar == Scalar::F32;
    let float = match name {
        _ if path.contains("cfg!") => return Some(0),
        "MIN" | "MAX" if !scalar.is_float() => {
            return Some(if name == "MIN" { scalar.limits().0 } else { scalar.limits().1 } as u64);
        }
        "MAX" | "MIN" => {
            (if single { f32::MAX.into() } else { f64::MAX }) * if name == "MIN" { -1.0 } else { 1.0 }
        }
        "EPSILON" => {
            if single {
                f32::EPSILON.into()
            } else {
                f64::EPSILON
            }
        }
        "INFINITY" => f64::INFINITY,
        "NEG_INFINITY" => f64::NEG_INFINITY,
        "PI" => std::f64::consts::PI,
        "TAU" => std::f64::consts::TAU,
        _ => return None,
    };
    scalar.is_float().then(|| fold::round(scalar, float))
}
