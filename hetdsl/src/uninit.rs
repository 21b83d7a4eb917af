//! `MaybeUninit` for kernels, which may fill an array of it with numbers or structs.

use crate::offload;
use crate::probe::DeviceType;
use std::mem::{MaybeUninit, transmute_copy};

#[offload(unsafe(foreign = MaybeUninit<T>))]
#[repr(C)]
pub struct Uninit<T: DeviceType> {
    value: T,
}

#[offload(foreign)]
impl<T: DeviceType> MaybeUninit<T> {
    fn new(value: T) -> Self {
        // SAFETY: the two have one layout.
        unsafe { transmute_copy(&value) }
    }

    fn write(&mut self, value: T) {
        *self = Self::new(value);
    }
}
