//! Reads and writes values in host memory as their leaves, by their layouts alone.

use kernels_gen::link::ty::{Enum, Ty};
use kernels_gen::low::fold;
use kernels_gen::types::Scalar;

/// # Safety
/// `address` must point to a scalar of this type, which need not be aligned.
#[inline]
pub(crate) unsafe fn read_scalar(scalar: Scalar, address: *const u8) -> u64 {
    // SAFETY: by the caller's promise.
    let bits = unsafe {
        match scalar.bytes() {
            1 => address.read().into(),
            2 => address.cast::<u16>().read_unaligned().into(),
            4 => address.cast::<u32>().read_unaligned().into(),
            _ => address.cast::<u64>().read_unaligned(),
        }
    };
    if scalar.is_signed() { fold::cast(Scalar::U64, scalar, bits) } else { bits }
}

/// # Safety
/// As for [`read_scalar`], and it must be writable.
pub(crate) unsafe fn write_scalar(scalar: Scalar, address: *mut u8, leaf: u64) {
    // SAFETY: by the caller's promise, and the target is little-endian.
    unsafe { address.copy_from_nonoverlapping(leaf.to_le_bytes().as_ptr(), scalar.bytes()) }
}

/// # Safety
/// `address` must point to a value of this type, whose enums all have tags.
pub(crate) unsafe fn read(ty: &Ty, address: *const u8, leaves: &mut Vec<u64>) {
    // SAFETY: each part lies where the layout says.
    unsafe {
        match ty {
            Ty::Scalar(scalar) => leaves.push(read_scalar(*scalar, address)),
            Ty::Code(code) => leaves.push(read_scalar(code.scalar, address)),
            Ty::Array(element, len) => {
                (0..*len).for_each(|n| read(element, address.add(n * element.size()), leaves))
            }
            Ty::Struct(record) => {
                record.fields.iter().for_each(|field| read(&field.ty, address.add(field.offset), leaves))
            }
            Ty::Enum(choice) => {
                let present = variant(choice, address);
                leaves.push(present as u64);
                for (n, fields) in choice.variants.iter().enumerate() {
                    if n == present {
                        read(fields, address, leaves)
                    } else {
                        leaves.resize(leaves.len() + fields.leaves(), 0)
                    }
                }
            }
            Ty::Opaque(_) => {}
        }
    }
}

unsafe fn variant(choice: &Enum, address: *const u8) -> usize {
    let tag = choice.tag.as_ref().expect("an enum without a tag stays in its kernel");
    // SAFETY: the tag lies there.
    let stored = unsafe { read_scalar(tag.read, address.add(tag.offset)) };
    let is_it =
        |value: &Option<u64>| value.is_some_and(|value| fold::cast(Scalar::U64, tag.read, value) == stored);
    tag.values.iter().position(is_it).or_else(|| tag.values.iter().position(Option::is_none)).unwrap_or(0)
}

/// The inverse of [`read`]. `resolve` gives the pointer that an address's leaf stands for.
///
/// # Safety
/// `address` must have room for a value of this type, and the leaves must be those of a valid one.
pub(crate) unsafe fn write(
    ty: &Ty,
    address: *mut u8,
    leaves: &mut dyn Iterator<Item = u64>,
    resolve: &dyn Fn(u64) -> *mut u8,
) {
    let mut next = || leaves.next().unwrap_or(0);
    // SAFETY: each part lies where the layout says.
    unsafe {
        match ty {
            Ty::Scalar(scalar) => write_scalar(*scalar, address, next()),
            Ty::Code(code) if code.is_address() => address.cast::<*mut u8>().write_unaligned(resolve(next())),
            Ty::Code(code) => write_scalar(code.scalar, address, next()),
            Ty::Array(element, len) => {
                (0..*len).for_each(|n| write(element, address.add(n * element.size()), leaves, resolve))
            }
            Ty::Struct(record) => record
                .fields
                .iter()
                .for_each(|field| write(&field.ty, address.add(field.offset), leaves, resolve)),
            Ty::Enum(choice) => {
                let (present, tag) = (
                    next() as usize,
                    choice.tag.as_ref().expect("an enum without a tag stays in its kernel"),
                );
                tag.values[present]
                    .into_iter()
                    .for_each(|value| write_scalar(tag.written, address.add(tag.offset), value));
                for (n, fields) in choice.variants.iter().enumerate() {
                    if n == present {
                        write(fields, address, leaves, resolve)
                    } else {
                        leaves.take(fields.leaves()).for_each(drop)
                    }
                }
            }
            Ty::Opaque(_) => {}
        }
    }
}

/// The type of each leaf.
pub(crate) fn types(ty: &Ty) -> Vec<Scalar> {
    match ty {
        Ty::Scalar(scalar) => vec![*scalar],
        Ty::Code(code) => vec![code.scalar],
        Ty::Array(element, len) => types(element).repeat(*len),
        Ty::Struct(record) => record.fields.iter().flat_map(|field| types(&field.ty)).collect(),
        Ty::Enum(choice) => [Scalar::U64].into_iter().chain(choice.variants.iter().flat_map(types)).collect(),
        Ty::Opaque(_) => Vec::new(),
    }
}
