//! What the source round an item says about it, which an attribute macro is not told.
//!
//! The answers go by spelling, so each is only a hint. They choose which loops are tried as kernels, and what the shown
//! text looks like. What a kernel computes rests on rustc's answers alone.

use super::clauses::is_offload;
use super::tokens::{last_name, mentioned_names, name, named_type, spelling};
use quote::ToTokens;
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use syn::visit::{self, Visit};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    Routine,
    /// An `#[offload]` function.
    Offloaded,
    /// `leaf` says that it calls no function at all.
    Plain {
        leaf: bool,
        generic: bool,
    },
}

/// Syntax is kept as text, because tokens do not outlive one call of the macro.
pub struct Function {
    pub name: String,
    /// The `impl` block or the trait that it stands in.
    pub block: Option<Rc<Block>>,
    pub callee: Callee,
    /// For each parameter, a receiver included, whether it is a `&mut`.
    pub mutates: Vec<bool>,
    pub has_receiver: bool,
    pub signature: String,
    /// Empty unless it is a routine.
    pub body: String,
    inputs: String,
}

pub struct Block {
    /// The last name of `Self`, and all of it. For a trait they are `Self`.
    pub owner: String,
    pub self_ty: String,
    /// The last name of the trait, if there is one.
    pub implemented: Option<String>,
    pub generics: String,
    pub has_type_parameters: bool,
    is_offloaded: bool,
}

pub struct TypeItem {
    pub name: String,
    pub is_offloaded: bool,
    pub derives: Vec<String>,
    /// A struct, an enum or an alias.
    pub text: String,
}

pub struct Constant {
    pub name: String,
    pub owner: Option<String>,
    pub ty: String,
    /// Absent for a `static mut`.
    pub value: Option<String>,
}

#[derive(Default)]
struct File {
    functions: Vec<Function>,
    types: Vec<TypeItem>,
    constants: Vec<Constant>,
    macros: HashSet<String>,
    imports: HashSet<String>,
    /// Those that it defines, implements or uses as bounds.
    traits: HashSet<String>,
}

/// The names that the crate's files declare, found by a search of their text.
#[derive(Default)]
struct Index {
    /// What stands before each function and after its name.
    functions: HashMap<String, Vec<Declaration>>,
    traits: HashSet<String>,
    /// The heads of the `impl` blocks that have `#[offload]`.
    offloaded_impls: Vec<String>,
}

#[derive(Clone, Copy)]
struct Declaration {
    is_offloaded: bool,
    /// Whether its receiver, if it has one, is `&mut self`.
    receiver: Option<bool>,
}

#[derive(Default)]
pub struct Hints {
    file: Rc<File>,
    index: Rc<Index>,
}

impl Hints {
    pub fn of_source(text: &str) -> Hints {
        thread_local!(static PARSED: RefCell<HashMap<String, Rc<File>>> = RefCell::default());
        let parse = || {
            let mut reader = Reader::default();
            syn::parse_file(text).iter().for_each(|file| reader.visit_file(file));
            Rc::new(reader.file)
        };
        let file = PARSED.with_borrow_mut(|parsed| parsed.entry(text.into()).or_insert_with(parse).clone());
        Hints { file, index: Rc::new(Index::of([text.into()])) }
    }

    pub fn of_file(file: &Path) -> Hints {
        thread_local!(static INDEXED: RefCell<HashMap<PathBuf, (std::time::Instant, Rc<Index>)>> = RefCell::default());
        let hints = Hints::of_source(&std::fs::read_to_string(file).unwrap_or_default());
        // Each file directly in one of these folders is a crate of its own.
        let is_alone = |up: &&Path| ["bin", "examples", "tests"].iter().any(|name| up.ends_with(name));
        let Some(parent) = file.parent().filter(|up| !is_alone(up)) else { return hints };
        let folder = file.ancestors().find(|folder| folder.ends_with("src")).unwrap_or(parent);
        let index = INDEXED.with_borrow_mut(|indexed| {
            // An editor keeps the macro loaded while files change.
            indexed.retain(|_, (made, _)| made.elapsed().as_secs() < 10);
            let read = || (std::time::Instant::now(), Rc::new(Index::of(sources(folder, 6))));
            indexed.entry(folder.into()).or_insert_with(read).1.clone()
        });
        Hints { index, ..hints }
    }

    /// The entry of the function with this signature.
    pub fn own(&self, signature: &syn::Signature) -> Option<&Function> {
        let (name, inputs) = (name(&signature.ident), spelling(&signature.inputs));
        let is_marked = |f: &&Function| !matches!(f.callee, Callee::Plain { .. });
        let mut found =
            self.file.functions.iter().filter(|f| f.name == name && f.inputs == inputs).filter(is_marked);
        let setting = |f: &Function| {
            f.block.as_ref().map(|block| (block.implemented.is_some(), block.has_type_parameters))
        };
        found.next().filter(|first| found.all(|other| setting(other) == setting(first)))
    }

    /// This file's free functions, or else its methods and associated functions, of this name.
    pub fn functions<'h>(&'h self, name: &str, free: bool) -> impl Iterator<Item = &'h Function> {
        let is_imported = free && self.file.imports.contains(name);
        self.file
            .functions
            .iter()
            .filter(move |f| f.name == name && f.block.is_none() == free && !is_imported)
    }

    pub fn callee(&self, name: &str, free: bool) -> Option<Callee> {
        let mut here = self.functions(name, free).map(|f| f.callee).peekable();
        let is_offloaded = |all: &Vec<Declaration>| all.iter().all(|found| found.is_offloaded);
        match here.peek() {
            Some(_) => unanimous(here),
            None if !free && self.functions(name, true).next().is_some() => None,
            None => self.index.functions.get(name).is_some_and(is_offloaded).then_some(Callee::Offloaded),
        }
    }

    /// Whether the crate has a function of this name, and whether one such launches kernels.
    pub fn may_launch(&self, name: &str) -> Option<bool> {
        Some(self.index.functions.get(name)?.iter().any(|found| found.is_offloaded))
    }

    /// Whether the crate has a method of this name.
    pub fn has_method(&self, name: &str) -> bool {
        self.index.functions.get(name).is_some_and(|all| all.iter().any(|found| found.receiver.is_some()))
    }

    /// Whether this file's methods of this name take `self` by value.
    pub fn consumes(&self, name: &str) -> bool {
        let by_value =
            |function: &Function| function.inputs.trim_start_matches("mut").trim_start().starts_with("self");
        unanimous(self.functions(name, false).map(by_value)) == Some(true)
    }

    /// Whether the crate's functions of this name have a receiver, and if so whether it is `&mut self`.
    pub fn receiver(&self, name: &str) -> Option<Option<bool>> {
        let mut here = self
            .functions(name, false)
            .map(|f| f.mutates.first().copied().filter(|_| f.has_receiver))
            .peekable();
        match here.peek() {
            Some(_) => unanimous(here),
            None => unanimous(self.index.functions.get(name)?.iter().map(|found| found.receiver)),
        }
    }

    pub fn type_item(&self, name: &str) -> Option<&TypeItem> {
        let mut found = self.file.types.iter().filter(|item| item.name == name);
        found.next().filter(|first| found.all(|other| other.text == first.text))
    }

    /// Whether one of this file's types neither derives a standard trait, nor can have it from routines.
    pub fn lacks(&self, ty: &str, standard: &str) -> bool {
        self.type_item(ty).is_some_and(|item| !item.text.contains(standard))
            && !self.index.offloaded_impls.iter().any(|head| head.contains(standard) || head.contains('$'))
    }

    pub fn type_items(&self) -> &[TypeItem] {
        &self.file.types
    }

    pub fn constant(&self, owner: Option<&str>, name: &str) -> Option<&Constant> {
        let mut found =
            self.file.constants.iter().filter(|known| known.name == name && known.owner.as_deref() == owner);
        found.next().filter(|first| found.all(|other| (&other.ty, &other.value) == (&first.ty, &first.value)))
    }

    pub fn defines_macro(&self, name: &str) -> bool {
        self.file.macros.contains(name)
    }

    pub fn is_trait(&self, name: &str) -> bool {
        (self.file.traits.contains(name) || self.index.traits.contains(name))
            && self.type_item(name).is_none()
    }
}

fn unanimous<T: PartialEq>(answers: impl IntoIterator<Item = T>) -> Option<T> {
    let mut answers = answers.into_iter();
    answers.next().filter(|first| answers.all(|answer| answer == *first))
}

fn sources(folder: &Path, depth: usize) -> Vec<String> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let read = |path: PathBuf| match path.extension() {
        Some(extension) if extension == "rs" => std::fs::read_to_string(path).into_iter().collect(),
        _ if depth > 0 && path.is_dir() && !path.ends_with("target") => sources(&path, depth - 1),
        _ => Vec::new(),
    };
    entries.flat_map(read).collect()
}

impl Index {
    fn of(texts: impl IntoIterator<Item = String>) -> Index {
        let word =
            |text: &str| text.chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect::<String>();
        let mut index = Index::default();
        for text in texts {
            index.traits.extend(text.split("trait ").skip(1).map(word));
            let heads = text.split("offload").skip(1).filter_map(|rest| rest.split(['{', ';']).next());
            index.offloaded_impls.extend(heads.filter(|head| head.contains("impl")).map(String::from));
            for (at, _) in text.match_indices("fn ") {
                let (before, after) = (&text[..at], &text[at + "fn ".len()..]);
                let attributes = before.rsplit(['{', '}', ';']).next().unwrap_or_default();
                let is_offloaded =
                    attributes.contains("offload]") || attributes.contains("offload(fast_math)");
                let first = after
                    .split_once('(')
                    .map_or("", |(_, rest)| rest.split([',', ')', ':']).next().unwrap_or_default());
                let receiver =
                    first.trim_end().ends_with("self").then(|| first.contains('&') && first.contains("mut "));
                if !attributes.contains("offload(foreign =") {
                    index
                        .functions
                        .entry(word(after))
                        .or_default()
                        .push(Declaration { is_offloaded, receiver });
                }
            }
        }
        index
    }
}

fn text(tokens: &impl ToTokens) -> String {
    tokens.to_token_stream().to_string()
}

#[derive(Default)]
struct Reader {
    file: File,
    block: Option<Rc<Block>>,
    calls: usize,
}

impl Reader {
    fn function(&mut self, attrs: &[syn::Attribute], signature: &syn::Signature, body: &syn::Block) {
        let (block, calls) = (self.block.take(), self.calls);
        self.visit_signature(signature);
        self.visit_block(body);
        self.block.clone_from(&block);
        let callee = match attrs.iter().find(|attr| is_offload(attr)) {
            Some(attr) if text(&attr.meta).contains("routine") => Callee::Routine,
            Some(_) => Callee::Offloaded,
            None if block.as_ref().is_some_and(|block| block.is_offloaded) => Callee::Routine,
            None => {
                let generic =
                    signature.generics.type_params().count() > 0 || text(signature).contains("impl ");
                Callee::Plain { leaf: self.calls == calls, generic }
            }
        };
        let mutates = |input: &syn::FnArg| {
            let (syn::FnArg::Receiver(syn::Receiver { ty, .. }) | syn::FnArg::Typed(syn::PatType { ty, .. })) =
                input;
            matches!(&**ty, syn::Type::Reference(reference) if reference.mutability.is_some())
                || text(ty).contains("ViewMut")
        };
        self.file.functions.push(Function {
            name: name(&signature.ident),
            block,
            callee,
            mutates: signature.inputs.iter().map(mutates).collect(),
            has_receiver: signature.receiver().is_some(),
            signature: text(signature),
            body: if callee == Callee::Routine { text(body) } else { String::new() },
            inputs: spelling(&signature.inputs),
        });
    }

    fn type_item(&mut self, attrs: &[syn::Attribute], ident: &syn::Ident, item: &syn::Item) {
        let derives =
            attrs.iter().filter(|attr| attr.path().is_ident("derive")).flat_map(mentioned_names).collect();
        self.file.types.push(TypeItem {
            name: name(ident),
            is_offloaded: attrs.iter().any(is_offload),
            derives,
            text: text(item),
        });
    }

    fn constant(&mut self, ident: &syn::Ident, ty: &syn::Type, value: Option<&syn::Expr>) {
        let owner = self.block.as_ref().map(|block| block.owner.clone());
        self.file.constants.push(Constant { name: name(ident), owner, ty: text(ty), value: value.map(text) });
    }

    fn enter(
        &mut self,
        self_ty: &syn::Type,
        implemented: Option<String>,
        generics: &syn::Generics,
        attrs: &[syn::Attribute],
    ) {
        let owner = named_type(self_ty).map(|(name, _)| name).unwrap_or_default();
        self.file.traits.extend(implemented.clone());
        self.block = Some(Rc::new(Block {
            has_type_parameters: owner == "Self" || has_free_types(generics),
            owner,
            self_ty: text(self_ty),
            implemented,
            generics: text(generics),
            is_offloaded: attrs.iter().any(is_offload),
        }));
    }
}

/// Whether a type parameter may stand for more than `f32` and `f64`.
pub fn has_free_types(generics: &syn::Generics) -> bool {
    generics.type_params().any(|param| !mentioned_names(&param.bounds).iter().any(|bound| bound == "Real"))
}

impl Visit<'_> for Reader {
    fn visit_item(&mut self, item: &syn::Item) {
        use syn::Item::*;
        let outer = self.block.take();
        match item {
            Use(import) => self.file.imports.extend(mentioned_names(&import.tree)),
            Macro(definition) => self.file.macros.extend(definition.ident.as_ref().map(name)),
            Trait(item) => self.enter(&syn::parse_quote!(Self), Some(name(&item.ident)), &item.generics, &[]),
            Impl(item) => self.enter(
                &item.self_ty,
                item.trait_.as_ref().map(|it| last_name(&it.1)),
                &item.generics,
                &item.attrs,
            ),
            Struct(syn::ItemStruct { attrs, ident, .. })
            | Enum(syn::ItemEnum { attrs, ident, .. })
            | Type(syn::ItemType { attrs, ident, .. }) => self.type_item(attrs, ident, item),
            Const(item) => self.constant(&item.ident, &item.ty, Some(&item.expr)),
            Static(item) => self.constant(
                &item.ident,
                &item.ty,
                matches!(item.mutability, syn::StaticMutability::None).then_some(&*item.expr),
            ),
            _ => {}
        }
        visit::visit_item(self, item);
        self.block = outer;
    }

    fn visit_trait_bound(&mut self, bound: &syn::TraitBound) {
        self.file.traits.insert(last_name(&bound.path));
    }

    fn visit_impl_item_const(&mut self, item: &syn::ImplItemConst) {
        self.constant(&item.ident, &item.ty, Some(&item.expr));
    }

    fn visit_item_fn(&mut self, item: &syn::ItemFn) {
        if !item.attrs.iter().any(|attr| is_offload(attr) && text(&attr.meta).contains("foreign")) {
            self.function(&item.attrs, &item.sig, &item.block);
        }
    }

    fn visit_impl_item_fn(&mut self, item: &syn::ImplItemFn) {
        self.function(&item.attrs, &item.sig, &item.block);
    }

    fn visit_trait_item_fn(&mut self, item: &syn::TraitItemFn) {
        item.default.iter().for_each(|body| self.function(&item.attrs, &item.sig, body));
    }

    fn visit_expr(&mut self, expr: &syn::Expr) {
        self.calls += usize::from(match expr {
            syn::Expr::Call(_) => true,
            syn::Expr::MethodCall(call) => !crate::builtins::is_method(&call.method.to_string()),
            _ => false,
        });
        visit::visit_expr(self, expr);
    }
}
