//! Spells types, and declares structs with exactly the layout that they have in host memory.

use super::names::Names;
use crate::gpu::code::WIDEST;
use crate::types::{Record, Scalar, Type};
use std::collections::HashMap;

pub fn scalar(ty: Scalar) -> &'static str {
    match ty {
        Scalar::Bool => "bool",
        Scalar::U8 => "uchar",
        Scalar::U16 => "ushort",
        Scalar::U32 => "uint",
        Scalar::U64 => "ulong",
        Scalar::I8 => "char",
        Scalar::I16 => "short",
        Scalar::I32 => "int",
        Scalar::I64 => "long",
        Scalar::F32 => "float",
        Scalar::F64 => "double",
    }
}

/// The type in memory and in arguments, where OpenCL's `bool` has no fixed size.
pub fn stored(ty: Scalar) -> &'static str {
    scalar(if ty == Scalar::Bool { Scalar::U8 } else { ty })
}

pub fn unsigned(ty: Scalar) -> Scalar {
    [Scalar::U8, Scalar::U16, Scalar::U32, Scalar::U64][ty.bytes().ilog2() as usize]
}

/// The names of a record's fields, in declaration order.
pub fn field_names(record: &Record) -> Vec<String> {
    let mut names = Names::default();
    record.fields.iter().map(|field| names.take(&field.name)).collect()
}

/// The structs that a program declares.
pub struct Types {
    /// Whether the program has a value of type `double`. If not, a field of that type is declared as its bits, since the
    /// device may lack it.
    pub has_doubles: bool,
    pub text: String,
    known: HashMap<(Type, usize), String>,
}

impl Types {
    pub fn new(has_doubles: bool) -> Self {
        Self { has_doubles, text: String::new(), known: HashMap::new() }
    }

    /// The type of an array's elements. Arrays start at a multiple of any power of two up to [`WIDEST`], so
    /// an element is aligned as far as its size allows, and the compiler may load its fields together.
    pub fn element(&mut self, ty: &Type, names: &mut Names) -> String {
        self.spell(ty, 1 << ty.size().trailing_zeros().min(WIDEST.ilog2()), names)
    }

    fn spell(&mut self, ty: &Type, align: usize, names: &mut Names) -> String {
        if let Some(name) = self.known.get(&(ty.clone(), align)) {
            return name.clone();
        }
        let (wanted, keyword, members) = match ty {
            Type::Scalar(Scalar::F64) if !self.has_doubles => return stored(Scalar::U64).to_owned(),
            Type::Scalar(ty) => return stored(*ty).to_owned(),
            Type::Array(element, len) => {
                let element = self.spell(element, 1, names);
                (format!("{element}_array{len}"), "struct", format!("    {element} at[{}];\n", len.max(&1)))
            }
            Type::Record(record) => {
                let name = if record.name.is_empty() { "Tuple" } else { &record.name };
                (name.to_owned(), "struct", self.fields(record, names))
            }
        };
        // The suffix keeps clear of built-in functions, which share the file's scope.
        let name = names.take(&if wanted.starts_with(char::is_uppercase) {
            wanted
        } else {
            format!("{wanted}_type")
        });
        let attribute = if align > natural_align(ty) {
            format!(" __attribute__((aligned({align})))")
        } else {
            String::new()
        };
        self.text += &format!("typedef {keyword}{attribute} {{\n{members}}} {name};\n\n");
        self.known.insert((ty.clone(), align), name.clone());
        name
    }

    fn fields(&mut self, record: &Record, names: &mut Names) -> String {
        let mut fields: Vec<_> =
            record.fields.iter().zip(field_names(record)).filter(|(field, _)| field.ty.size() > 0).collect();
        fields.sort_by_key(|(field, _)| field.offset);
        let pad = |from: usize, to: usize| {
            if from < to { format!("    uchar gap_{from}_[{}];\n", to - from) } else { String::new() }
        };
        let (mut text, mut end) = (String::new(), 0);
        for (field, name) in fields {
            text += &format!("{}    {} {name};\n", pad(end, field.offset), self.spell(&field.ty, 1, names));
            end = field.offset + field.ty.size();
        }
        text + &pad(end, record.size.max(1))
    }
}

/// The alignment that C gives the declaration without attributes.
fn natural_align(ty: &Type) -> usize {
    match ty {
        Type::Scalar(ty) => ty.bytes(),
        Type::Array(element, _) => natural_align(element),
        Type::Record(record) => record
            .fields
            .iter()
            .filter(|field| field.ty.size() > 0)
            .map(|field| natural_align(&field.ty))
            .max()
            .unwrap_or(1),
    }
}
