//! The fused twin over two OpenCL devices, with contexts, queues and memory of its own.
//!
//! Each device has half of the rows and a ghost row beyond the cut. In a step it computes its row at the cut first,
//! and the three populations that cross travel while it computes the rest.

use super::text::{FUSED_GROUP, constants, fluid_arguments, source};
use crate::Result;
use crate::cavity::lattice::{CY, Fluid, Q};
use crate::cavity::{Grid, Streaming};
use crate::common::twin::Program;
use hetdsl::Device;
use hetdsl::interop::{self, ocl};
use ocl::{Buffer, Context, Event, Kernel, Queue};
use std::ops::Range;

/// How each device comes by its half of the populations.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Partition {
    /// As a sub-buffer of one that has both halves.
    SubBuffers,
    /// As a copy made from that buffer.
    Copies,
    /// As a buffer made from an offset into the host's array.
    Offsets,
}

/// Two OpenCL devices.
#[derive(Clone)]
pub struct Pair([(Device, ocl::Platform, ocl::Device); 2]);

impl Pair {
    /// Those of the current group, if that is what it consists of.
    pub fn current() -> Option<Pair> {
        let describe = |member: Device| {
            // SAFETY: no buffer is touched and nothing is enqueued.
            let queue = member.run(|| unsafe { interop::with(|cl| Ok(cl.queue().clone())) }).ok()?;
            Some((member, queue.context().platform().ok()??, queue.device()))
        };
        let [first, second] = Device::default().members().try_into().ok()?;
        Some(Pair([describe(first)?, describe(second)?]))
    }

    /// Whether one context can have both.
    pub fn shares_a_platform(&self) -> bool {
        self.0[0].1.as_core() == self.0[1].1.as_core()
    }

    fn context(&self, members: Range<usize>) -> ocl::Result<Context> {
        let devices: Vec<_> = self.0[members.clone()].iter().map(|member| member.2).collect();
        Context::builder().platform(self.0[members.start].1).devices(&devices[..]).build()
    }
}

/// Where a half lies among the cavity's rows and in the host's array.
struct Slab {
    rows: Range<usize>,
    /// The lowest row that it stores, which may be its ghost.
    first: usize,
    /// Its own row at the cut, its ghost row, and the `CY` of the populations that leave.
    edge: usize,
    ghost: usize,
    outward: isize,
    grid: Grid,
    elements: Range<usize>,
}

impl Slab {
    fn both(Grid { nx, ny, .. }: Grid) -> [Slab; 2] {
        /// Sub-buffers must begin at a multiple of the devices' alignment, which is never more elements than this.
        const ALIGNMENT: usize = 1024;
        let (cut, mut end) = (ny / 2, 0usize);
        [(0..cut, cut - 1, cut, 1), (cut..ny, cut, cut - 1, -1)].map(|(rows, edge, ghost, outward)| {
            let (grid, start) = (Grid::new(nx, rows.len() + 1), end.next_multiple_of(ALIGNMENT));
            end = start + Q * grid.plane;
            Slab { first: rows.start.min(ghost), rows, edge, ghost, outward, grid, elements: start..end }
        })
    }

    /// Where the cavity's row `y` of population `q` begins in the slab's memory.
    fn row(&self, q: usize, y: usize) -> usize {
        q * self.grid.plane + (y - self.first) * self.grid.pitch
    }

    /// Each population that leaves through the cut, after its place in a message.
    fn leaving(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..).step_by(self.grid.nx).zip((0..Q).filter(|&q| CY[q] == self.outward))
    }
}

/// What leaves a half in a step.
enum Outbox {
    /// Within one context the driver takes it across.
    Device(Buffer<f32>),
    Host(Vec<f32>),
}

struct Half {
    slab: Slab,
    queue: Queue,
    kernel: Kernel,
    /// The populations now, and next.
    arrays: [Buffer<f32>; 2],
    outbox: Outbox,
}

/// A cavity in `f32`, without obstacles.
pub struct Halves([Half; 2]);

impl Halves {
    /// Starts from `populations`, which lie as `grid` says. There must be at least two rows.
    pub fn new(
        pair: &Pair,
        (partition, has_one_context): (Partition, bool),
        populations: &[f32],
        grid: Grid,
        fluid: Fluid<f32>,
    ) -> Result<Halves> {
        let slabs = Slab::both(grid);
        let mut host = vec![0.0; slabs[1].elements.end];
        for (slab, q) in slabs.iter().flat_map(|slab| (0..Q).map(move |q| (slab, q))) {
            let stored =
                &populations[q * grid.plane + slab.first * grid.pitch..][..slab.grid.ny * grid.pitch];
            host[slab.elements.start + slab.row(q, slab.first)..][..stored.len()].copy_from_slice(stored);
        }
        let open = |members| -> ocl::Result<_> {
            let context = pair.context(members)?;
            let global =
                || Buffer::builder().context(&context).len(host.len()).copy_host_slice(&host).build();
            let globals = if partition == Partition::Offsets { None } else { Some([global()?, global()?]) };
            Ok((context, globals))
        };
        let build = || -> ocl::Result<_> {
            let shared = has_one_context.then(|| open(0..2)).transpose()?;
            let half = |(n, slab): (usize, Slab)| -> ocl::Result<Half> {
                let (context, globals) = shared.clone().map_or_else(|| open(n..n + 1), Ok)?;
                let ((member, _, device), own) = (pair.0[n], slab.elements.clone());
                let queue = Queue::new(&context, device, None)?;
                let new = |len: usize| Buffer::<f32>::builder().queue(queue.clone()).len(len);
                let array = |which: usize| match &globals {
                    None => new(own.len()).copy_host_slice(&host[own.clone()]).build(),
                    Some(globals) if partition == Partition::SubBuffers => {
                        globals[which].create_sub_buffer(None, own.start, own.len())
                    }
                    Some(globals) => {
                        let copy = new(own.len()).build()?;
                        globals[which]
                            .cmd()
                            .queue(&queue)
                            .offset(own.start)
                            .copy(&copy, None, Some(own.len()))
                            .enq()?;
                        queue.finish().map(|()| copy)
                    }
                };
                let stored = Grid { ny: grid.ny, ..slab.grid };
                let constants = constants(stored, slab.first, false, FUSED_GROUP);
                let (text, options) =
                    member.run(|| Program::text::<f32>(&source(Streaming::TwoArrays), &constants));
                let program =
                    ocl::Program::builder().devices(device).src(text).cmplr_opt(options).build(&context)?;
                let (arrays, mut kernel) = ([array(0)?, array(1)?], Kernel::builder());
                kernel.program(&program).name("stream_and_collide").queue(queue.clone());
                // There are no obstacles, so any memory will do for `links`.
                kernel.arg(&arrays[0]).arg(&arrays[1]).arg(&arrays[0]);
                fluid_arguments(fluid).into_iter().for_each(|value| _ = kernel.arg(value));
                // SAFETY: the arguments are the kernel's, whose types `ocl` would look up by their aliases.
                let kernel = unsafe { kernel.disable_arg_type_check() }.build()?;
                let message = 3 * grid.nx;
                let outbox = if has_one_context {
                    Outbox::Device(new(message).build()?)
                } else {
                    Outbox::Host(vec![0.0; message])
                };
                Ok(Half { slab, queue: queue.clone(), kernel, arrays, outbox })
            };
            let [lower, upper] = slabs;
            Ok(Halves([half((0, lower))?, half((1, upper))?]))
        };
        Ok(build().map_err(hetdsl::Error::from)?)
    }

    /// Takes a step, and waits for it.
    pub fn step(&mut self) -> Result<()> {
        let [lower, upper] = &mut self.0;
        let mut enqueue = || {
            let (from_lower, from_upper) = (lower.compute()?, upper.compute()?);
            lower.receive(upper, &from_upper)?;
            upper.receive(lower, &from_lower)
        };
        // The outboxes are in use until both have finished, whatever has failed.
        let enqueued = enqueue();
        let finished = self.0.each_mut().map(|half| {
            half.arrays.swap(0, 1);
            half.queue.finish()
        });
        Ok(finished.into_iter().fold(enqueued, ocl::Result::and).map_err(hetdsl::Error::from)?)
    }

    /// The rows of each plane in turn, without their padding.
    pub fn populations(&self) -> Result<Vec<f32>> {
        let mut fetched = Vec::new();
        for Half { slab, queue, arrays, .. } in &self.0 {
            let mut own = vec![0.0; slab.elements.len()];
            arrays[0].read(&mut own).queue(queue).enq().map_err(hetdsl::Error::from)?;
            fetched.push((slab, own));
        }
        let planes = (0..Q).flat_map(|q| fetched.iter().map(move |(slab, own)| (q, slab, own)));
        let rows = planes.flat_map(|(q, slab, own)| {
            slab.rows.clone().map(move |y| &own[slab.row(q, y)..][..slab.grid.nx])
        });
        Ok(rows.flatten().copied().collect())
    }
}

impl Half {
    fn launch(&self, rows: Range<usize>) -> ocl::Result<()> {
        let items = [self.slab.grid.nx.div_ceil(4).next_multiple_of(FUSED_GROUP[0]), rows.len()];
        let command = self.kernel.cmd().global_work_offset([0, rows.start]).global_work_size(items);
        // SAFETY: the slab has these rows and their neighbours, and each item writes only its own four cells.
        if rows.is_empty() { Ok(()) } else { unsafe { command.local_work_size(FUSED_GROUP).enq() } }
    }

    /// Enqueues a step. The event is that of the outbox being full.
    fn compute(&mut self) -> ocl::Result<Event> {
        let (&Slab { ref rows, edge, grid, .. }, [now, next], mut sent) =
            (&self.slab, &self.arrays, Event::empty());
        self.kernel.set_arg(0, now)?;
        self.kernel.set_arg(1, next)?;
        self.launch(edge..edge + 1)?;
        for (place, q) in self.slab.leaving() {
            sent = Event::empty();
            let row = next.cmd().queue(&self.queue).offset(self.slab.row(q, edge));
            match &mut self.outbox {
                Outbox::Device(outbox) => row.copy(outbox, Some(place), Some(grid.nx)).enew(&mut sent).enq(),
                // SAFETY: the outbox is next used once the event is over.
                Outbox::Host(outbox) => unsafe {
                    row.read(&mut outbox[place..][..grid.nx]).block(false).enew(&mut sent).enq()
                },
            }?;
        }
        self.launch(if edge == rows.start { edge + 1..rows.end } else { rows.start..edge })?;
        self.queue.flush().map(|()| sent)
    }

    /// Enqueues the filling of the ghost row.
    fn receive(&self, other: &Half, sent: &Event) -> ocl::Result<()> {
        let (next, nx) = (&self.arrays[1], self.slab.grid.nx);
        for (place, q) in other.slab.leaving() {
            let ghost = self.slab.row(q, self.slab.ghost);
            match &other.outbox {
                Outbox::Device(outbox) => outbox
                    .cmd()
                    .queue(&self.queue)
                    .offset(place)
                    .copy(next, Some(ghost), Some(nx))
                    .ewait(sent)
                    .enq(),
                Outbox::Host(outbox) => {
                    sent.wait_for()?;
                    // SAFETY: the outbox does not change before the queue has finished.
                    unsafe {
                        next.write(&outbox[place..][..nx]).queue(&self.queue).offset(ghost).block(false).enq()
                    }
                }
            }?;
        }
        self.queue.flush()
    }
}
