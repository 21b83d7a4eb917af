//! Gives each value one register, or one slot of the frame, for its whole life.
//!
//! The emitters keep a few registers for operands that are in memory, so no value needs one, and nothing is rewritten.
//! Values take registers in the order of their births, and one that is used more densely may evict others.

use super::place::{Placement, end_inputs, inputs};
use crate::cpu::Isa;
use crate::cpu::code::{BlockId, Code, End, Form, Id, Lane, Op, Ty};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    General,
    /// Scalar floats too.
    Vector,
    Mask,
}

impl Class {
    pub fn of(isa: Isa, ty: Ty) -> Class {
        match ty.form {
            Form::Scalar if !ty.lane.is_float() => Class::General,
            Form::Mask if isa.has_mask_registers() => Class::Mask,
            _ => Class::Vector,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Register(u8),
    /// At this offset in the frame.
    Slot(i32),
    /// These bits in each lane, which are fetched at each use.
    Const(u64),
    Table(usize),
}

/// An emitter's registers.
pub struct Registers {
    /// By class, those that may hold values.
    pub free: [Vec<u8>; 3],
    pub frame: u8,
}

pub struct Allocation {
    /// By node.
    pub locations: Vec<Location>,
    /// For each call, the registers whose values outlive it, and a slot for each.
    pub saved: FxHashMap<Id, Vec<(Ty, u8, i32)>>,
}

/// The positions from the first up to the second.
type Span = (usize, usize);

/// Values that share a location: a phi, and those of its sources that are never alive at the same time.
#[derive(Clone, Default)]
struct Web {
    /// Ascending and apart.
    spans: Vec<Span>,
    /// How often its values are made or used.
    traffic: f64,
    /// Values whose register would save a copy.
    friends: Vec<Id>,
}

/// Also adds the slots to the code's frame.
pub fn allocate(code: &mut Code, placement: &Placement, registers: &Registers) -> Allocation {
    let (mut webs, positions, clock) = trace_lives(code, placement);
    let owners = coalesce(code, &mut webs);
    // Spilling costs a web's traffic, and frees a register for its life. The root favours those of inner loops.
    let weigh = |web: &Web| {
        web.traffic
            / web.spans.iter().map(|&(start, end)| clock[end] - clock[start]).sum::<f64>().max(1e-30).sqrt()
    };
    let weights: Vec<_> = webs.iter().map(weigh).collect();

    let mut tenants: [Vec<Vec<(Span, Id)>>; 3] = std::array::from_fn(|_| vec![Vec::new(); 32]);
    let mut given: Vec<Option<u8>> = vec![None; webs.len()];
    let mut waiting: Vec<_> = (0..webs.len()).filter(|&id| !webs[id].spans.is_empty()).collect();
    waiting.sort_by_key(|&id| std::cmp::Reverse(webs[id].spans[0].0));
    while let Some(id) = waiting.pop() {
        let class_of = |id: Id| Class::of(code.isa, code.nodes[id].ty) as usize;
        let (spans, free, tenants) =
            (&webs[id].spans, &registers.free[class_of(id)], &mut tenants[class_of(id)]);
        let friends = webs[id].friends.iter().filter(|&&friend| class_of(friend) == class_of(id));
        let mut wishes = friends.filter_map(|&friend| given[owners[friend]]).chain(free.iter().copied());
        let register = wishes
            .find(|&register| rivals(&tenants[usize::from(register)], spans).next().is_none())
            .or_else(|| {
                let price = |register: u8| {
                    rivals(&tenants[usize::from(register)], spans)
                        .map(|rival| weights[rival])
                        .fold(0.0, f64::max)
                };
                let cheapest = free
                    .iter()
                    .map(|&register| (price(register), register))
                    .min_by(|a, b| a.0.total_cmp(&b.0));
                cheapest.filter(|&(price, _)| price < weights[id]).map(|(_, register)| register)
            });
        let Some(register) = register else { continue };
        let tenants = &mut tenants[usize::from(register)];
        let evicted: Vec<_> = rivals(tenants, spans).filter(|&rival| given[rival].take().is_some()).collect();
        if !evicted.is_empty() {
            tenants.retain(|(_, tenant)| !evicted.contains(tenant));
        }
        waiting.extend(evicted);
        for &span in spans {
            tenants.insert(tenants.partition_point(|(other, _)| *other < span), (span, id));
        }
        given[id] = Some(register);
    }

    let (isa, mut above, mut slots) = (code.isa, code.above, FxHashMap::default());
    let mut slot = |owner: Id| {
        let ty = code.nodes[owner].ty;
        let bytes = match Class::of(isa, ty) {
            Class::Vector if ty.is_scalar() => 16,
            Class::Vector => isa.vector_bytes(),
            _ => 8,
        };
        *slots.entry(owner).or_insert_with(|| {
            above = above.next_multiple_of(bytes) + bytes;
            (above - bytes) as i32
        })
    };
    let locate = |id: Id| match (given[owners[id]], code.nodes[id].op) {
        (Some(register), _) => Location::Register(register),
        (_, Op::Frame) => Location::Register(registers.frame),
        (_, Op::Table(table)) => Location::Table(table),
        (_, Op::Const(bits)) => Location::Const(bits),
        _ if webs[owners[id]].spans.is_empty() => Location::Const(0),
        _ => Location::Slot(slot(owners[id])),
    };
    let locations = (0..code.nodes.len()).map(locate).collect();
    let mut saved = FxHashMap::default();
    for &call in placement.iter().flatten().filter(|&&id| matches!(code.nodes[id].op, Op::Call(_))) {
        let during = [(positions[call], positions[call] + 1)];
        let alive = tenants.iter().flatten().flat_map(|tenants| rivals(tenants, &during));
        saved.insert(call, alive.filter_map(|id| Some((code.nodes[id].ty, given[id]?, slot(id)))).collect());
    }
    code.above = above;
    Allocation { locations, saved }
}

/// The tenants of a register that are alive in any of `spans`, some more than once.
fn rivals(tenants: &[(Span, Id)], spans: &[Span]) -> impl Iterator<Item = Id> {
    spans.iter().flat_map(move |&(start, end)| {
        let is_past = tenants.last().is_none_or(|((_, last), _)| *last <= start);
        let first =
            if is_past { tenants.len() } else { tenants.partition_point(|((_, until), _)| *until <= start) };
        tenants[first..].iter().take_while(move |((from, _), _)| *from < end).map(|&(_, id)| id)
    })
}

/// A web for each value, the position of each node, and for each position the heat of all those before it.
///
/// A value's life ends at its last use, so an instruction's result may take an operand's register.
fn trace_lives(code: &Code, placement: &Placement) -> (Vec<Web>, Vec<usize>, Vec<f64>) {
    let count = code.nodes.len();
    let (mut webs, mut uses) = (vec![Web::default(); count], vec![Vec::<(BlockId, usize)>::new(); count]);
    let (mut positions, mut homes, mut clock) = (vec![0; count], vec![0; count], vec![0.0]);
    let (mut extents, mut sources) = (Vec::new(), vec![Vec::new(); code.blocks.len()]);
    for (number, (block, nodes)) in code.blocks.iter().zip(placement).enumerate() {
        let start = clock.len() - 1;
        let end = start + nodes.len() + 2;
        (start..end).for_each(|at| clock.push(clock[at] + block.heat.min(1e9)));
        extents.push((start, end));
        if block.heat == 0.0 {
            continue;
        }
        block.phis.iter().for_each(|&phi| (positions[phi], homes[phi]) = (start, number));
        for (&id, at) in nodes.iter().zip(start + 1..) {
            (positions[id], homes[id]) = (at, number);
            inputs(code, id).for_each(|input| uses[input].push((number, at)));
            // Most instructions can leave their result in the first operand's register, and some must.
            let node = &code.nodes[id];
            if let Some(friend) =
                if let Op::Select(_) = node.op { node.args[3] } else { node.args[2].or(node.args[0]) }
            {
                webs[id].friends.push(friend);
            }
        }
        end_inputs(&block.end).into_iter().for_each(|input| uses[input].push((number, end - 1)));
        match block.end {
            End::Return => {}
            End::Jump(target, _) => sources[target].push(number),
            End::Branch(_, _, targets) => targets.iter().for_each(|&target| sources[target].push(number)),
        }
    }

    let mut entered = vec![None; code.blocks.len()];
    for (id, (web, mut pending)) in
        webs.iter_mut().zip(uses).enumerate().filter(|(id, _)| wants_register(code, *id))
    {
        let heat = |block: BlockId| code.blocks[block].heat.min(1e9);
        web.traffic = pending.iter().map(|&(block, _)| heat(block)).sum::<f64>();
        web.traffic *=
            if is_constant(code, id) { 0.5 } else { 1.0 + heat(homes[id]) / web.traffic.max(1e-30) };
        while let Some((block, until)) = pending.pop() {
            web.spans.push((if block == homes[id] { positions[id] } else { extents[block].0 }, until));
            if block != homes[id] && entered[block].replace(id) != Some(id) {
                pending.extend(sources[block].iter().map(|&source| (source, extents[source].1)));
            }
        }
        join(&mut web.spans);
    }
    (webs, positions, clock)
}

fn is_constant(code: &Code, id: Id) -> bool {
    matches!(code.nodes[id].op, Op::Const(_) | Op::Table(_))
}

fn wants_register(code: &Code, id: Id) -> bool {
    let node = &code.nodes[id];
    match node.op {
        Op::Frame => false,
        // A small integer is part of the instruction.
        Op::Const(bits) if node.ty == Ty::scalar(Lane::I64) => i32::try_from(bits as i64).is_err(),
        Op::Const(_) => node.ty != Ty::scalar(Lane::I32) && Class::of(code.isa, node.ty) != Class::Mask,
        _ => true,
    }
}

/// Sorts spans, and makes one of those that touch.
fn join(spans: &mut Vec<Span>) {
    spans.sort();
    spans.dedup_by(|later, earlier| {
        let touches = later.0 <= earlier.1;
        if touches {
            earlier.1 = earlier.1.max(later.1);
        }
        touches
    });
}

/// Merges the webs of phis and their sources, the hottest first. Gives each value's owner, who now has its web.
fn coalesce(code: &Code, webs: &mut [Web]) -> Vec<Id> {
    let mut copies = Vec::new();
    for block in code.blocks.iter().filter(|block| block.heat > 0.0) {
        if let End::Jump(target, values) = &block.end {
            copies.extend(
                code.blocks[*target].phis.iter().zip(values).map(|(&phi, &value)| (block.heat, phi, value)),
            );
        }
    }
    copies.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut owners: Vec<_> = (0..webs.len()).collect();
    let find = |owners: &mut [Id], mut id: Id| {
        while owners[id] != id {
            owners[id] = owners[owners[id]];
            id = owners[id];
        }
        id
    };
    for (heat, phi, value) in
        copies.into_iter().filter(|&(.., value)| wants_register(code, value) && !is_constant(code, value))
    {
        let mut pair = [phi, value].map(|id| find(&mut owners, id));
        pair.sort_by_key(|&id| webs[id].spans.len());
        let [small, large] = pair;
        let meets = |&(start, end): &Span| {
            let spans = &webs[large].spans;
            spans
                .get(spans.partition_point(|&(_, until)| until <= start))
                .is_some_and(|&(from, _)| from < end)
        };
        if webs[small].spans.iter().any(meets) {
            webs[small].friends.push(large);
            webs[large].friends.push(small);
            continue;
        }
        let Web { spans, traffic, friends } = std::mem::take(&mut webs[small]);
        let web = &mut webs[large];
        spans
            .into_iter()
            .for_each(|span| web.spans.insert(web.spans.partition_point(|other| *other < span), span));
        web.friends.extend(friends);
        web.traffic += traffic - heat.min(1e9);
        owners[small] = large;
    }
    (0..webs.len()).map(|id| find(&mut owners, id)).collect()
}
