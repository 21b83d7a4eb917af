//! A slice in ordinary host memory, copied into an array that lives on the device.

use super::{array_case, input};
use crate::Result;
use crate::compare::case::{Setup, Versions, Work};
use crate::compare::lines;
use hetdsl::interop::{self, ocl};
use hetdsl::{Buffer, offload};
use ocl::core::{self, Event, Mem};
use rayon::prelude::*;
use std::rc::Rc;

#[offload]
fn upload(host: &[f32], device: &mut [f32]) {
    for (to, from) in device.iter_mut().zip(host) {
        *to = *from;
    }
}

/// Elements in one piece of pinned memory.
const PIECE: usize = 1 << 22;

/// Enqueues a write of `data` at the element `offset`.
///
/// # Safety
/// `data` must stay as it is until the event completes.
unsafe fn send(queue: &ocl::Queue, to: &Mem, offset: usize, data: &[f32]) -> ocl::Result<Event> {
    let mut done = Event::null();
    // SAFETY: the caller's promise.
    unsafe { core::enqueue_write_buffer(queue, to, false, offset, data, None::<Event>, Some(&mut done)) }?;
    Ok(done)
}

fn pageable(queue: &ocl::Queue, host: &[f32], device: &Mem) -> ocl::Result<()> {
    // SAFETY: the write is waited for while `host` is borrowed.
    Ok(core::wait_for_event(&unsafe { send(queue, device, 0, host) }?)?)
}

/// All cores fill one piece of pinned memory while the bus empties the others.
fn staged(queue: &ocl::Queue, host: &[f32], device: &Mem, pinned: &mut [f32]) -> ocl::Result<()> {
    let mut slots: Vec<_> = pinned.chunks_mut(PIECE).map(|slot| (slot, None::<Event>)).collect();
    let count = slots.len();
    for (index, piece) in host.chunks(PIECE).enumerate() {
        let (slot, busy) = &mut slots[index % count];
        busy.take().map_or(Ok(()), |event| core::wait_for_event(&event))?;
        slot[..piece.len()].par_chunks_mut(1 << 16).zip(piece.par_chunks(1 << 16)).for_each(|(to, from)| {
            to.copy_from_slice(from);
        });
        // SAFETY: the slot is not written again before its event, nor given back before the queue ends.
        *busy = Some(unsafe { send(queue, device, index * PIECE, &slot[..piece.len()]) }?);
    }
    queue.finish()
}

const RUST: &str = include_str!("transfer.rs");

pub fn versions(setup: &Setup) -> Result<Versions> {
    let (n, array) = (setup.size, 4.0 * setup.size as f64);
    setup.require_memory(&[array], &[array])?;
    let shared = Rc::new(input::<f32>(n, 1).to_vec());
    let mut case =
        array_case(setup, Work { shape: format!("{n} f32"), amount: (array, "B"), ..Work::default() }, n);
    let host = shared.clone();
    case.offloaded(lines::functions(RUST, &["upload"]), move |device| upload(&host[..], device))?;
    let host = shared.clone();
    case.hand_written("pageable", lines::functions(RUST, &["send", "pageable"]), || {
        // SAFETY: the buffer is declared as written, and is as long as what is sent.
        Ok(move |device: &mut Buffer<f32>| unsafe {
            Ok(interop::with(|cl| Ok(pageable(cl.queue(), &host, &cl.write(device)?)?))?)
        })
    })?;
    case.hand_written("staged in pinned", lines::functions(RUST, &["send", "staged"]), || {
        // SAFETY: the new buffer is mapped once, and used only through that map.
        let mut pinned = unsafe {
            interop::with(|cl| {
                let builder = ocl::Buffer::<f32>::builder().queue(cl.queue().clone()).len(3 * PIECE);
                Ok(builder.flags(ocl::MemFlags::new().alloc_host_ptr()).build()?.map().write().enq()?)
            })
        }?;
        // SAFETY: the buffer is declared as written, and is as long as what is sent.
        Ok(move |device: &mut Buffer<f32>| unsafe {
            Ok(interop::with(|cl| Ok(staged(cl.queue(), &shared, &cl.write(device)?, &mut pinned)?))?)
        })
    })?;
    Ok(case.finish())
}
