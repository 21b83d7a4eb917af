//! Guessed types, and their unification. References are left out, and a mismatch is ignored.

use crate::front::hints::Hints;
use crate::front::tokens::{as_literal, bare, bare_type, last_name, member_name, named_type};
use crate::link::ty::{self, Ty};
use crate::types::Scalar;
use std::collections::HashMap;
use syn::Type;

/// Stands for a fixed array's length that the macro cannot see.
const UNSEEN_LEN: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Id(usize);

#[derive(Clone, Debug)]
pub enum Guess {
    /// Not known yet, with what it becomes if it never is.
    Free(Option<Scalar>),
    Same(Id),
    Scalar(Scalar),
    Tuple(Vec<Id>),
    Array(Id, Extent),
    /// `Option`, `Complex`, `Range`, `char`, `Ordering` or a type of this file, with its type arguments.
    Named(String, Vec<Id>),
    /// A struct from another file, with the fields that have been used.
    Record(Vec<(String, Id)>),
    /// The parameters and the result.
    Function(Vec<Id>, Id),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Slice,
    Fixed(usize),
    /// An ndarray's rank.
    Axes(usize),
}

/// What type parameters, and `Self`, stand for.
pub type Generics = HashMap<String, Id>;

pub struct Types<'a> {
    pub hints: &'a Hints,
    all: Vec<Guess>,
}

pub fn scalar_named(name: &str) -> Option<Scalar> {
    use Scalar::*;
    let known = [
        ("bool", Bool),
        ("u8", U8),
        ("u16", U16),
        ("u32", U32),
        ("u64", U64),
        ("usize", U64),
        ("i8", I8),
        ("i16", I16),
        ("i32", I32),
        ("i64", I64),
        ("isize", I64),
        ("f32", F32),
        ("f64", F64),
    ];
    known.into_iter().find(|known| known.0 == name).map(|known| known.1)
}

/// The rank of the ndarray of this name.
pub fn rank_of(name: &str) -> Option<usize> {
    let rest = ["ArrayViewMut", "ArrayView", "ArrayRef", "ArcArray", "ArrayBase", "Array"]
        .iter()
        .find_map(|stem| name.strip_prefix(stem))?;
    rest.parse().ok().or(matches!(rest, "" | "D").then_some(2))
}

impl<'a> Types<'a> {
    pub fn new(hints: &'a Hints) -> Self {
        Types { hints, all: Vec::new() }
    }

    pub fn add(&mut self, guess: Guess) -> Id {
        self.all.push(guess);
        Id(self.all.len() - 1)
    }

    pub fn free(&mut self) -> Id {
        self.add(Guess::Free(None))
    }

    pub fn scalar(&mut self, scalar: Scalar) -> Id {
        self.add(Guess::Scalar(scalar))
    }

    pub fn named(&mut self, name: &str, args: impl Into<Vec<Id>>) -> Id {
        self.add(Guess::Named(name.into(), args.into()))
    }

    fn root(&self, id: Id) -> Id {
        if let Guess::Same(other) = self.all[id.0] { self.root(other) } else { id }
    }

    pub fn get(&self, id: Id) -> Guess {
        self.all[self.root(id).0].clone()
    }

    fn parts(&self, id: Id) -> Vec<Id> {
        match self.get(id) {
            Guess::Tuple(parts) | Guess::Named(_, parts) => parts,
            Guess::Array(element, _) => vec![element],
            Guess::Record(fields) => fields.into_iter().map(|field| field.1).collect(),
            Guess::Function(params, result) => [params, vec![result]].concat(),
            _ => Vec::new(),
        }
    }

    fn contains(&self, whole: Id, part: Id) -> bool {
        self.root(whole) == part || self.parts(whole).into_iter().any(|inner| self.contains(inner, part))
    }

    /// Gives the first.
    pub fn unify(&mut self, a: Id, b: Id) -> Id {
        let (a, b) = (self.root(a), self.root(b));
        match (self.get(a), self.get(b)) {
            _ if self.contains(a, b) || self.contains(b, a) => {}
            (Guess::Free(Some(_)), Guess::Free(None)) => self.all[b.0] = Guess::Same(a),
            (Guess::Free(_), _) => self.all[a.0] = Guess::Same(b),
            (_, Guess::Free(_)) => self.all[b.0] = Guess::Same(a),
            (Guess::Record(fields), _) => {
                self.all[a.0] = Guess::Same(b);
                fields.into_iter().for_each(|(name, id)| {
                    _ = {
                        let field = self.field(b, &name);
                        self.unify(id, field)
                    }
                });
            }
            (_, Guess::Record(_)) => _ = self.unify(b, a),
            _ => self.parts(a).into_iter().zip(self.parts(b)).for_each(|(a, b)| _ = self.unify(a, b)),
        }
        a
    }

    /// Makes `id` like `guess` if it is not known, and gives what it then is.
    pub fn expect(&mut self, id: Id, guess: impl FnOnce(&mut Self) -> Guess) -> Guess {
        if let Guess::Free(_) = self.get(id) {
            let (root, guess) = (self.root(id), guess(self));
            self.all[root.0] = guess;
        }
        self.get(id)
    }

    /// What an array, a range or an `Option` holds.
    pub fn inner(&mut self, id: Id, otherwise: impl FnOnce(Id) -> Guess) -> Id {
        self.expect(id, |this| otherwise(this.free()));
        self.parts(id).first().copied().unwrap_or_else(|| self.free())
    }

    pub fn element(&mut self, array: Id) -> Id {
        self.inner(array, |element| Guess::Array(element, Extent::Slice))
    }

    pub fn field(&mut self, id: Id, name: &str) -> Id {
        let known = match self.expect(id, |_| Guess::Record(Vec::new())) {
            Guess::Record(mut fields) => {
                fields.extend(fields.iter().all(|field| field.0 != name).then(|| (name.into(), self.free())));
                let root = self.root(id);
                self.all[root.0] = Guess::Record(fields.clone());
                fields
            }
            Guess::Named(kind, args) if kind == "Complex" || kind == "Range" => return args[0],
            _ => self.fields(id, ""),
        };
        known.into_iter().find(|field| field.0 == name).map_or_else(|| self.free(), |field| field.1)
    }

    /// The fields of a tuple, a struct or one of an enum's variants.
    pub fn fields(&mut self, id: Id, variant: &str) -> Vec<(String, Id)> {
        let numbered =
            |parts: Vec<Id>| parts.into_iter().enumerate().map(|(n, part)| (n.to_string(), part)).collect();
        let (name, args) = match self.get(id) {
            Guess::Record(fields) => return fields,
            Guess::Tuple(parts) => return numbered(parts),
            Guess::Named(name, args) if name == "Option" => return numbered(args),
            Guess::Named(name, args) if name == "Complex" => {
                return vec![("re".into(), args[0]), ("im".into(), args[0])];
            }
            Guess::Named(name, args) if name == "Range" => {
                return vec![("start".into(), args[0]), ("end".into(), args[0])];
            }
            Guess::Named(name, args) => (name, args),
            _ => return Vec::new(),
        };
        let (generics, fields) = match self.item(&name) {
            Some(syn::Item::Struct(item)) => (item.generics, Some(item.fields)),
            Some(syn::Item::Enum(item)) => (
                item.generics,
                item.variants.into_iter().find(|known| known.ident == variant).map(|it| it.fields),
            ),
            _ => return Vec::new(),
        };
        let generics = generics.type_params().map(|param| param.ident.to_string()).zip(args).collect();
        let members = fields.iter().flat_map(|fields| fields.members().zip(fields));
        members.map(|(member, field)| (member_name(&member), self.written(&field.ty, &generics))).collect()
    }

    fn item(&self, name: &str) -> Option<syn::Item> {
        syn::parse_str(&self.hints.type_item(name)?.text).ok()
    }

    /// A new type for each parameter: `f32` for a `Real`, and otherwise what its uses show.
    pub fn parameters(&mut self, written: &syn::Generics, generics: &mut Generics) {
        for param in written.type_params() {
            let id = self.bounded(&param.bounds, generics);
            generics.insert(param.ident.to_string(), id);
        }
    }

    fn bounded<'b>(
        &mut self,
        bounds: impl IntoIterator<Item = &'b syn::TypeParamBound>,
        generics: &Generics,
    ) -> Id {
        let mut last = bounds.into_iter().filter_map(|bound| {
            if let syn::TypeParamBound::Trait(it) = bound { it.path.segments.last() } else { None }
        });
        let function = last.find_map(|last| {
            if let syn::PathArguments::Parenthesized(it) = &last.arguments { Some(it) } else { None }
        });
        let Some(function) = function else { return self.free() };
        let guess = Guess::Function(
            function.inputs.iter().map(|ty| self.written(ty, generics)).collect(),
            self.result(&function.output, generics),
        );
        self.add(guess)
    }

    pub fn result(&mut self, output: &syn::ReturnType, generics: &Generics) -> Id {
        match output {
            syn::ReturnType::Type(_, ty) => self.written(ty, generics),
            syn::ReturnType::Default => self.add(Guess::Tuple(Vec::new())),
        }
    }

    pub fn spelled(&mut self, text: &str, generics: &Generics) -> Id {
        syn::parse_str(text).map(|ty| self.written(&ty, generics)).unwrap_or_else(|_| self.free())
    }

    pub fn written(&mut self, ty: &Type, generics: &Generics) -> Id {
        let guess = match bare_type(ty) {
            Type::Reference(reference) => return self.written(&reference.elem, generics),
            Type::ImplTrait(opaque) => return self.bounded(&opaque.bounds, generics),
            Type::Slice(slice) => Guess::Array(self.written(&slice.elem, generics), Extent::Slice),
            Type::Array(array) => {
                Guess::Array(self.written(&array.elem, generics), Extent::Fixed(self.length(&array.len)))
            }
            Type::Tuple(tuple) => {
                Guess::Tuple(tuple.elems.iter().map(|part| self.written(part, generics)).collect())
            }
            Type::Path(_) => {
                let (name, args) = named_type(ty).unwrap_or_default();
                let args = args.into_iter().map(|arg| self.written(arg, generics)).collect();
                return generics.get(&name).copied().unwrap_or_else(|| self.applied(name, args));
            }
            _ => Guess::Free(None),
        };
        self.add(guess)
    }

    fn applied(&mut self, name: String, mut args: Vec<Id>) -> Id {
        let first = args.first().copied().unwrap_or_else(|| self.free());
        let guess = match (self.item(&name), &*name) {
            (Some(syn::Item::Type(alias)), _)
                if named_type(&alias.ty).is_none_or(|(other, _)| other != name) =>
            {
                return self.written(
                    &alias.ty,
                    &alias.generics.type_params().map(|param| param.ident.to_string()).zip(args).collect(),
                );
            }
            (
                Some(
                    syn::Item::Struct(syn::ItemStruct { generics, .. })
                    | syn::Item::Enum(syn::ItemEnum { generics, .. }),
                ),
                _,
            ) => {
                args.resize_with(generics.type_params().count(), || self.free());
                Guess::Named(name, args)
            }
            (_, "Box" | "Rc" | "Arc" | "Cow") => return first,
            (_, "Vec" | "Buffer" | "Slice") => Guess::Array(first, Extent::Slice),
            (_, "Option" | "Complex" | "Range") => Guess::Named(name, vec![first]),
            (_, "Complex32" | "Complex64") => Guess::Named(
                "Complex".into(),
                vec![self.scalar(if name == "Complex32" { Scalar::F32 } else { Scalar::F64 })],
            ),
            (_, "Axis") => Guess::Tuple(vec![self.scalar(Scalar::U64)]),
            (_, "char" | "Ordering") => Guess::Named(name, Vec::new()),
            _ => match (scalar_named(&name), rank_of(&name)) {
                (Some(scalar), _) => Guess::Scalar(scalar),
                (_, Some(rank)) => {
                    Guess::Array(if name == "ArrayBase" { self.free() } else { first }, Extent::Axes(rank))
                }
                _ => Guess::Free(None),
            },
        };
        self.add(guess)
    }

    pub fn length(&self, len: &syn::Expr) -> usize {
        self.evaluate(len, 8).unwrap_or(UNSEEN_LEN)
    }

    /// Simple arithmetic on literals and on this file's constants, which are followed to a `depth`.
    pub fn evaluate(&self, expr: &syn::Expr, depth: u32) -> Option<usize> {
        match (as_literal(expr), bare(expr)) {
            (Some((syn::Lit::Int(digits), false)), _) => digits.base10_parse().ok(),
            (_, syn::Expr::Path(path)) => {
                let value = self.hints.constant(None, &last_name(&path.path))?.value.as_ref()?;
                self.evaluate(&syn::parse_str(value).ok()?, depth.checked_sub(1)?)
            }
            (_, syn::Expr::Binary(binary)) => {
                let (left, right) =
                    (self.evaluate(&binary.left, depth)?, self.evaluate(&binary.right, depth)?);
                match binary.op {
                    syn::BinOp::Add(_) => left.checked_add(right),
                    syn::BinOp::Sub(_) => left.checked_sub(right),
                    syn::BinOp::Mul(_) => left.checked_mul(right),
                    syn::BinOp::Div(_) => left.checked_div(right),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// The type as the linker takes it, laid out as C would. An array of no fixed length is opaque.
    pub fn linked(&mut self, id: Id) -> Ty {
        let code = |name: &str, scalar, variants: Vec<(&'static str, i128)>| {
            let valid = (0, variants.len().checked_sub(1).map_or(char::MAX as i128, |last| last as i128));
            Ty::Code(
                ty::Code { name: if name == "char" { "char" } else { "enum" }, scalar, valid, variants }
                    .into(),
            )
        };
        match self.get(id) {
            Guess::Free(scalar) => Ty::Scalar(scalar.unwrap_or(Scalar::F32)),
            Guess::Scalar(scalar) => Ty::Scalar(scalar),
            Guess::Array(element, Extent::Fixed(len)) => Ty::Array(self.linked(element).into(), len),
            Guess::Tuple(_) => self.record(id, "", "", 0),
            Guess::Record(fields) => self.record(
                id,
                if fields.iter().all(|field| field.0.parse::<u32>().is_ok()) { "" } else { "item" },
                "",
                0,
            ),
            Guess::Named(name, _) => match (&*name, self.item(&name)) {
                ("char", _) => code("char", Scalar::U32, Vec::new()),
                ("Ordering", None) => Ty::Code(ty::ORDERING.clone().into()),
                ("Range", None) => self.record(id, "core::ops::Range", "", 0),
                ("Complex", None) => self.record(id, "num_complex::Complex", "", 0),
                ("Option", None) => {
                    self.enumeration(id, "core::option::Option", &["None".into(), "Some".into()])
                }
                (_, Some(syn::Item::Enum(item)))
                    if item.variants.iter().all(|variant| variant.fields.is_empty()) =>
                {
                    code(
                        &name,
                        Scalar::U8,
                        item.variants
                            .iter()
                            .map(|variant| &*variant.ident.to_string().leak())
                            .zip(0..)
                            .collect(),
                    )
                }
                (_, Some(syn::Item::Enum(item))) => self.enumeration(
                    id,
                    &name,
                    &item.variants.iter().map(|it| it.ident.to_string()).collect::<Vec<_>>(),
                ),
                _ => self.record(id, &name, "", 0),
            },
            _ => Ty::Opaque("a reference"),
        }
    }

    fn record(&mut self, id: Id, name: &str, variant: &str, mut size: usize) -> Ty {
        let (mut fields, mut align) = (Vec::new(), size.max(1));
        for (name, id) in self.fields(id, variant).into_iter().filter(|_| variant != "None") {
            let ty = self.linked(id);
            let own = ty.align();
            let offset = size.next_multiple_of(own);
            (size, align) = (offset + ty.size(), align.max(own));
            fields.push(ty::Field { name, offset, ty });
        }
        Ty::Struct(
            ty::Struct { name: name.into(), size: size.next_multiple_of(align), align, fields, aliases: &[] }
                .into(),
        )
    }

    fn enumeration(&mut self, id: Id, name: &str, variants: &[String]) -> Ty {
        let variants: Vec<_> = variants.iter().map(|variant| self.record(id, variant, variant, 1)).collect();
        let align = variants.iter().map(Ty::align).max().unwrap_or(1);
        let size = variants.iter().map(Ty::size).max().unwrap_or(1).next_multiple_of(align);
        let tag = Some(ty::Tag {
            offset: 0,
            read: Scalar::U8,
            written: Scalar::U8,
            values: (0..variants.len() as u64).map(Some).collect(),
        });
        Ty::Enum(ty::Enum { name: name.into(), size, align, variants, tag }.into())
    }
}
