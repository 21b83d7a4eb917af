//! Finds out how rustc has laid out an enum with fields, by looking at a sample of each variant.
//!
//! Either a tag comes before all fields, or one variant has no tag, and the others put a value that is not valid for
//! it in one of its fields. An enum that fits neither pattern in exactly one way is never passed to a kernel.

use super::leaves;
use super::slot::Slot;
use super::types::{Composite, DeviceType, composites};
use kernels_gen::link::ty::{Enum, Tag, Ty, unsigned};
use kernels_gen::types::Scalar;
use std::mem::{ManuallyDrop, MaybeUninit};

pub struct Variant<T> {
    pub name: &'static str,
    pub fields: Vec<(&'static str, Ty)>,
    pub make: fn(&mut Samples) -> T,
    /// The addresses of the fields of a value of this variant.
    pub locate: fn(&T) -> Vec<usize>,
}

/// Gives a valid value of each of a variant's fields in turn.
pub struct Samples(std::vec::IntoIter<Ty>);

impl Samples {
    /// # Safety
    /// `F` must be the type of the next field.
    pub unsafe fn next<F>(&mut self) -> F {
        let (ty, mut value) = (self.0.next().expect("there is another field"), MaybeUninit::<F>::zeroed());
        // SAFETY: the leaves are those of a valid value of the type.
        unsafe {
            leaves::write(&ty, value.as_mut_ptr().cast(), &mut valid_leaves(&ty).into_iter(), &|_| {
                unreachable!("an address is an obstacle")
            });
            value.assume_init()
        }
    }
}

fn valid_leaves(ty: &Ty) -> Vec<u64> {
    match ty {
        Ty::Code(code) => vec![code.valid.0 as u64],
        Ty::Array(element, len) => valid_leaves(element).repeat(*len),
        Ty::Struct(record) => record.fields.iter().flat_map(|field| valid_leaves(&field.ty)).collect(),
        Ty::Enum(choice) => [0].into_iter().chain(choice.variants.iter().flat_map(valid_leaves)).collect(),
        Ty::Scalar(_) | Ty::Opaque(_) => vec![0],
    }
}

/// A value's bytes, of which those that are padding are arbitrary.
pub(crate) fn bytes_of<T: ?Sized>(value: &T) -> Vec<u8> {
    let mut bytes = vec![0; size_of_val(value)];
    // SAFETY: there is room. The optimiser must assume that `black_box` has written every byte.
    unsafe { std::ptr::from_ref(value).cast::<u8>().copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) };
    std::hint::black_box(bytes.as_mut_ptr());
    bytes
}

/// A variant's name, its fields with their offsets, and the bytes of a sample if there is one.
type Sampled = (&'static str, Vec<(&'static str, usize, Ty)>, Option<Vec<u8>>);

pub fn enumeration<T>(name: &str, variants: Vec<Variant<T>>) -> Ty {
    if std::mem::needs_drop::<T>() {
        return super::types::opaque::<T>();
    }
    laid_out(name, size_of::<T>(), align_of::<T>(), variants.into_iter().map(sample).collect())
}

fn sample<T>(Variant { name, fields, make, locate }: Variant<T>) -> Sampled {
    let types: Vec<_> = fields.iter().map(|field| field.1.clone()).collect();
    let value = types
        .iter()
        .all(|ty| ty.obstacle().is_none())
        .then(|| ManuallyDrop::new(make(&mut Samples(types.into_iter()))));
    let offsets = value.as_deref().map(|value| {
        locate(value).into_iter().map(|address| address - std::ptr::from_ref(value).addr()).collect()
    });
    let offsets: Vec<usize> = offsets.unwrap_or_else(|| vec![0; fields.len()]);
    (
        name,
        fields.into_iter().zip(offsets).map(|((name, ty), offset)| (name, offset, ty)).collect(),
        value.as_deref().map(bytes_of),
    )
}

composites!(part, [T] Option<T> => option::<T>(part!(T)));

fn option<T>(payload: Ty) -> Ty {
    let none = sample(Variant::<Option<T>> {
        name: "None",
        fields: Vec::new(),
        make: |_| None,
        locate: |_| Vec::new(),
    });
    let some = if size_of::<Option<T>>() == size_of::<T>() {
        // The payload fills it, so no sample is needed. There can be none of a reference.
        ("Some", vec![("0", 0, payload)], Some(Vec::new()))
    } else {
        let locate =
            |value: &Option<T>| value.iter().map(|payload| std::ptr::from_ref(payload).addr()).collect();
        // SAFETY: the one field is a `T`.
        sample(Variant {
            name: "Some",
            fields: vec![("0", payload)],
            make: |samples| Some(unsafe { samples.next() }),
            locate,
        })
    };
    laid_out("core::option::Option", size_of::<Option<T>>(), align_of::<T>(), vec![none, some])
}

fn laid_out(name: &str, size: usize, align: usize, sampled: Vec<Sampled>) -> Ty {
    let samples: Option<Vec<_>> = sampled.iter().map(|variant| variant.2.clone()).collect();
    let variants: Vec<_> = sampled
        .into_iter()
        .map(|(name, fields, _)| Ty::Struct(super::types::structure(name, size, align, fields).into()))
        .collect();
    let mut choice = Enum { name: name.into(), size, align, variants, tag: None };
    choice.tag = samples.filter(|_| size > 0).and_then(|samples| tag(&choice, &samples));
    Ty::Enum(choice.into())
}

fn tag(choice: &Enum, samples: &[Vec<u8>]) -> Option<Tag> {
    let fields = |n: usize| choice.variant(n).fields.iter().filter(|field| field.ty.size() > 0);
    let value = |n: usize, offset: usize, scalar: Scalar| {
        let bytes = samples[n].get(offset..offset + scalar.bytes())?;
        Some(bytes.iter().rev().fold(0, |value, byte| value << 8 | u64::from(*byte)))
    };
    let all = 0..samples.len();
    let room = all
        .clone()
        .flat_map(fields)
        .map(|field| field.offset)
        .min()
        .unwrap_or(choice.size)
        .min(choice.align)
        .min(8);
    if room > 0 {
        let (read, written) = (Scalar::U8, unsigned(room));
        // The bytes after the first are zeros or padding, unless the discriminants are the user's.
        let is_counted = all.clone().all(|n| value(n, 0, read) == Some(n as u64));
        let values: Vec<_> = all.map(|n| value(n, 0, if is_counted { read } else { written })).collect();
        let is_distinct = (1..values.len()).all(|n| {
            !values[..n].iter().any(|other| other.map(|it| it as u8) == values[n].map(|it| it as u8))
        });
        return is_distinct.then_some(Tag { offset: 0, read, written, values });
    }
    if samples.len() == 1 {
        return Some(Tag { offset: 0, read: Scalar::U8, written: Scalar::U8, values: vec![None] });
    }
    let mut found = Vec::new();
    for untagged in all.clone() {
        let mut niches = Vec::new();
        find_niches(&choice.variants[untagged], 0, &mut niches);
        for Niche { offset, read, written, taken: (least, greatest) } in niches {
            // rustc takes the values next to those that are in use.
            let spare = |n: usize| {
                let is_clear = fields(n).all(|field| {
                    field.offset >= offset + written.bytes() || field.offset + field.ty.size() <= offset
                });
                let beyond = |from: u64, to: u64| {
                    (1..=samples.len() as u64)
                        .contains(&(to.wrapping_sub(from) & (u64::MAX >> (64 - 8 * read.bytes()))))
                };
                value(n, offset, read)
                    .filter(|&stored| is_clear && (beyond(greatest, stored) || beyond(stored, least)))
            };
            let values = all.clone().map(|n| if n == untagged { Some(None) } else { spare(n).map(Some) });
            found.extend(values.collect::<Option<_>>().map(|values| Tag { offset, read, written, values }));
        }
    }
    found.pop().filter(|_| found.is_empty())
}

/// An integer that does not take all its values.
struct Niche {
    offset: usize,
    read: Scalar,
    written: Scalar,
    taken: (u64, u64),
}

fn find_niches(ty: &Ty, offset: usize, found: &mut Vec<Niche>) {
    let whole = |bytes, taken| Niche { offset, read: unsigned(bytes), written: unsigned(bytes), taken };
    match ty {
        Ty::Scalar(Scalar::Bool) => found.push(whole(1, (0, 1))),
        Ty::Code(code) => found.push(whole(code.scalar.bytes(), (code.valid.0 as u64, code.valid.1 as u64))),
        Ty::Array(element, 1..) => find_niches(element, offset, found),
        Ty::Struct(record) => {
            record.fields.iter().for_each(|field| find_niches(&field.ty, offset + field.offset, found))
        }
        Ty::Enum(choice) => {
            let Some(Tag { offset: own, read, written, values }) = &choice.tag else { return };
            let (first, used) = (found.len(), values.iter().flatten().copied());
            match values.iter().position(Option::is_none) {
                Some(untagged) => find_niches(&choice.variants[untagged], offset, found),
                None => found.push(Niche {
                    offset: offset + own,
                    read: *read,
                    written: *written,
                    taken: (u64::MAX, 0),
                }),
            }
            for niche in found[first..].iter_mut().filter(|niche| niche.offset == offset + own) {
                niche.taken = used
                    .clone()
                    .fold(niche.taken, |(least, greatest), value| (least.min(value), greatest.max(value)));
            }
        }
        _ => {}
    }
}
