//! Works out which file of a crate imports which, following re-exports to where each name is defined.
//!
//! Unit tests are left out, and so are method calls, which only rustc can resolve.

use proc_macro2::{TokenStream, TokenTree};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use syn::visit::{self, Visit};

/// Two files, each as its module's path with `/` between the names. The crate's root is the empty path.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Import {
    pub from: String,
    pub to: String,
}

/// A crate's files, by module path.
#[derive(Default)]
pub struct Sources(BTreeMap<String, Module>);

/// A path as it is written, such as `super::Store`.
type Written = Vec<String>;

#[derive(Default)]
struct Module {
    defined: BTreeSet<String>,
    /// What its `use` items bring in, by name and by glob.
    named: BTreeMap<String, Written>,
    /// The names that other modules cannot get through a glob, unless they are within this one.
    private: BTreeSet<String>,
    globs: Vec<Written>,
    /// The paths in its code and in its private `use` items.
    mentioned: Vec<Written>,
    /// How many inline modules enclose the syntax that is being visited.
    depth: usize,
}

enum Found {
    Module(String),
    /// Something that is defined in this module.
    Item(String),
    /// Something of another crate.
    Foreign,
}

/// Globs may form circles, so a search through them is cut off here.
const MAX_HOPS: usize = 6;

fn child(module: &str, name: &str) -> String {
    if module.is_empty() { name.into() } else { format!("{module}/{name}") }
}

impl Sources {
    pub fn read(folder: &Path) -> Sources {
        let mut sources = Sources::default();
        sources.read_folder(folder, "");
        sources
    }

    fn read_folder(&mut self, folder: &Path, module: &str) {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let text = || fs::read_to_string(&path).unwrap();
            match path.file_stem().unwrap().to_str().unwrap() {
                "tests" => {}
                name if path.is_dir() => self.read_folder(&path, &child(module, name)),
                _ if path.extension().is_none_or(|extension| extension != "rs") => {}
                "lib" | "mod" => self.add(module, &text()),
                name => self.add(&child(module, name), &text()),
            }
        }
    }

    pub fn add(&mut self, module: &str, text: &str) {
        self.0.entry(module.into()).or_default().visit_file(&syn::parse_file(text).unwrap());
    }

    pub fn imports(&self) -> BTreeSet<Import> {
        let mut imports = BTreeSet::new();
        for (from, module) in &self.0 {
            for path in &module.mentioned {
                match self.resolve(from, path, 0) {
                    // A lone name in code is a variable, and never a module.
                    Some(Found::Module(_)) if path.len() == 1 => {}
                    // A module that only re-exports is imported for what is then named through it.
                    Some(Found::Module(to)) if self.0[&to].defined.is_empty() => {}
                    Some(Found::Module(to) | Found::Item(to)) if to != *from => {
                        imports.insert(Import { from: from.clone(), to });
                    }
                    _ => {}
                }
            }
        }
        imports
    }

    /// Gives nothing for a path that begins with another crate or a local.
    fn resolve(&self, module: &str, path: &[String], hops: usize) -> Option<Found> {
        let mut module = module.to_owned();
        for (index, name) in path.iter().enumerate() {
            module = match name.as_str() {
                "crate" => String::new(),
                "super" => module.rsplit_once('/').map_or("", |(parent, _)| parent).into(),
                "self" => module,
                name => match self.look_up(&module, name, hops) {
                    Some(Found::Module(inner)) => inner,
                    // A macro may define the name.
                    None if index > 0 => {
                        return Some(Found::Item(module));
                    }
                    other => return other,
                },
            };
        }
        Some(Found::Module(module))
    }

    fn look_up(&self, module: &str, name: &str, hops: usize) -> Option<Found> {
        let scope = self.0.get(module).filter(|_| hops < MAX_HOPS)?;
        if self.0.contains_key(&child(module, name)) {
            return Some(Found::Module(child(module, name)));
        }
        if scope.defined.contains(name) {
            return Some(Found::Item(module.into()));
        }
        if let Some(path) = scope.named.get(name) {
            return self.resolve(module, path, hops + 1).or(Some(Found::Foreign));
        }
        // A glob that begins with the name cannot be what brings it in.
        let mut globs = scope.globs.iter().filter(|glob| glob[0] != name);
        globs.find_map(|glob| match self.resolve(module, glob, hops + 1)? {
            Found::Module(source)
                if module.starts_with(&source) || !self.0[&source].private.contains(name) =>
            {
                self.look_up(&source, name, hops + 1)
            }
            _ => None,
        })
    }
}

impl Module {
    /// Makes a path in an inline module count from the file.
    fn relative_to_file(&self, mut path: Written) -> Written {
        path.iter_mut()
            .take(self.depth)
            .filter(|name| *name == "super")
            .for_each(|name| *name = "self".into());
        path
    }

    fn mention(&mut self, path: Written) {
        self.mentioned.push(self.relative_to_file(path));
    }

    fn add_use(&mut self, tree: &syn::UseTree, mut path: Written, is_private: bool) {
        let (last, alias) = match tree {
            syn::UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_use(&step.tree, path, is_private);
            }
            syn::UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_use(tree, path.clone(), is_private));
            }
            syn::UseTree::Glob(_) => return self.globs.push(self.relative_to_file(path)),
            syn::UseTree::Name(name) => (&name.ident, None),
            syn::UseTree::Rename(rename) => (&rename.ident, Some(rename.rename.to_string())),
        };
        path.extend((last != "self").then(|| last.to_string()));
        let name = alias.unwrap_or_else(|| path[path.len() - 1].clone());
        if is_private {
            self.mention(path.clone());
            self.private.insert(name.clone());
        }
        self.named.insert(name, self.relative_to_file(path));
    }

    /// A macro's input has no grammar, so every run of names with `::` between them is taken for a path.
    fn scan(&mut self, tokens: TokenStream) {
        let (mut path, mut colons) = (Written::new(), 0);
        for token in tokens {
            if matches!(&token, TokenTree::Punct(punct) if punct.as_char() == ':') {
                colons += 1;
                continue;
            }
            if std::mem::take(&mut colons) != 2 || !matches!(token, TokenTree::Ident(_)) {
                self.mention(std::mem::take(&mut path));
            }
            match token {
                TokenTree::Ident(name) => path.push(name.to_string()),
                TokenTree::Group(group) => self.scan(group.stream()),
                _ => {}
            }
        }
        self.mention(path);
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &syn::Item) {
        use syn::Item::*;
        let name = match item {
            Const(item) => Some(&item.ident),
            Enum(item) => Some(&item.ident),
            Fn(item) => Some(&item.sig.ident),
            Macro(item) => item.ident.as_ref(),
            Static(item) => Some(&item.ident),
            Struct(item) => Some(&item.ident),
            Trait(item) => Some(&item.ident),
            Type(item) => Some(&item.ident),
            _ => None,
        };
        self.defined.extend(name.map(ToString::to_string));
        visit::visit_item(self, item);
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        if item.ident != "tests" {
            self.depth += 1;
            visit::visit_item_mod(self, item);
            self.depth -= 1;
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(&item.tree, Written::new(), matches!(item.vis, syn::Visibility::Inherited));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.mention(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.scan(call.tokens.clone());
    }

    /// `pub(super)` is no import.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}
