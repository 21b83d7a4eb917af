//! Gives each node that is needed a block and a turn in it, after Click's global code motion (1995).
//!
//! A node stays where it was asked for, unless it can run less often elsewhere: before its loop, or in the one branch
//! that uses it.

use crate::cpu::code::{Arith, BlockId, Code, End, Id, Node, Op};

/// For each block, its nodes in order. Phis are not listed.
pub type Placement = Vec<Vec<Id>>;

/// A block is colder than another if it runs at most this share as often.
const COLDER: f64 = 0.8;

/// The operands that must be in a register or in memory. A shift's constant amount is part of the instruction.
pub fn inputs(code: &Code, id: Id) -> impl Iterator<Item = Id> + use<> {
    let Node { op, mut args, .. } = code.nodes[id];
    if matches!(op, Op::Arith(Arith::Shl | Arith::Shr { .. })) {
        args[1] = args[1].filter(|&amount| code.bits(amount).is_none());
    }
    args.into_iter().flatten()
}

pub fn end_inputs(end: &End) -> Vec<Id> {
    match end {
        End::Return => Vec::new(),
        End::Jump(_, values) => values.clone(),
        End::Branch(_, operands, _) => operands.iter().flatten().copied().collect(),
    }
}

/// Also removes the phis that are not needed.
pub fn place(code: &mut Code) -> Placement {
    let needed = sweep(code);
    // For each block, the nearest dominator that is colder.
    let mut colder: Vec<Option<BlockId>> = vec![None];
    for block in &code.blocks[1..] {
        let mut chain = std::iter::successors(Some(block.dominator), |&upper| colder[upper]);
        let nearest = chain.find(|&upper| code.blocks[upper].heat < COLDER * block.heat);
        colder.push(nearest);
    }

    // The lowest block that dominates all of a node's uses, and then the node's own.
    let mut blocks: Vec<Option<BlockId>> = vec![None; code.nodes.len()];
    let note_use = |blocks: &mut [Option<BlockId>], id: Id, block| {
        blocks[id] = Some(blocks[id].map_or(block, |other| code.common_dominator(other, block)));
    };
    for (number, block) in code.blocks.iter().enumerate().filter(|(_, block)| block.heat > 0.0) {
        end_inputs(&block.end).into_iter().for_each(|id| note_use(&mut blocks, id, number));
    }
    let mut placement: Placement = vec![Vec::new(); code.blocks.len()];
    for &id in needed.iter().rev().filter(|&&id| code.nodes[id].op != Op::Phi) {
        let site = code.sites[id];
        let block = blocks[id].filter(|_| !site.is_pinned).map_or(site.home, |latest| {
            let chain = std::iter::successors(Some(latest), |&lower| colder[lower]);
            let coldest = chain.take_while(|&upper| upper >= site.floor).last().unwrap_or(latest);
            let is_as_cold = COLDER * code.blocks[site.home].heat <= code.blocks[coldest].heat;
            if is_as_cold && code.dominates(site.home, latest) { site.home } else { coldest }
        });
        blocks[id] = Some(block);
        placement[block].push(id);
        inputs(code, id).for_each(|input| note_use(&mut blocks, input, block));
    }

    // What is cheap to get waits until it is wanted, which keeps it from holding a register.
    let can_wait = |id: Id| {
        let Node { op, ty, .. } = code.nodes[id];
        let is_leaf = matches!(op, Op::Const(_) | Op::Table(_) | Op::Load(_) | Op::LoadSplat(_) | Op::Splat);
        !code.sites[id].is_pinned && (is_leaf || ty.is_scalar() && !ty.lane.is_float())
    };
    let mut is_listed: Vec<_> = code.nodes.iter().map(|node| node.op == Op::Phi).collect();
    for (number, nodes) in placement.iter_mut().enumerate() {
        let mut roots = std::mem::take(nodes);
        roots.sort_by_key(|&id| (can_wait(id), code.sites[id].order, id));
        for root in roots {
            list_after_inputs(code, root, &mut is_listed, nodes, |id| blocks[id] == Some(number));
        }
    }
    placement
}

/// The nodes that an effect or a branch depends on, each after its inputs.
pub fn sweep(code: &mut Code) -> Vec<Id> {
    let is_reached = |block: BlockId| code.blocks[block].heat > 0.0;
    let mut roots: Vec<_> = (0..code.nodes.len())
        .filter(|&id| code.nodes[id].op.has_effect() && is_reached(code.sites[id].home))
        .collect();
    let mut sources = vec![Vec::new(); code.nodes.len()];
    for block in code.blocks.iter().filter(|block| block.heat > 0.0) {
        match &block.end {
            End::Jump(target, values) => {
                code.blocks[*target]
                    .phis
                    .iter()
                    .zip(values)
                    .for_each(|(&phi, &value)| sources[phi].push(value));
            }
            end => roots.extend(end_inputs(end)),
        }
    }
    let (mut is_needed, mut needed) = (vec![false; code.nodes.len()], Vec::new());
    while let Some(root) = roots.pop() {
        let known = needed.len();
        list_after_inputs(code, root, &mut is_needed, &mut needed, |_| true);
        roots.extend(needed[known..].iter().flat_map(|&id| &sources[id]));
    }
    let kept: Vec<Vec<_>> =
        code.blocks.iter().map(|block| block.phis.iter().map(|&phi| is_needed[phi]).collect()).collect();
    for block in &mut code.blocks {
        block.phis.retain(|&phi| is_needed[phi]);
        if let End::Jump(target, values) = &mut block.end {
            let mut kept = kept[*target].iter();
            values.retain(|_| kept.next() == Some(&true));
        }
    }
    needed
}

/// Lists `root` after those of its inputs that pass `is_wanted`. A chain of inputs is too long to recurse along.
fn list_after_inputs(
    code: &Code,
    root: Id,
    is_listed: &mut [bool],
    list: &mut Vec<Id>,
    is_wanted: impl Fn(Id) -> bool,
) {
    let mut stack = vec![root];
    while let Some(&id) = stack.last() {
        match inputs(code, id).find(|&input| !is_listed[input] && !is_listed[id] && is_wanted(input)) {
            Some(input) => stack.push(input),
            None if std::mem::replace(&mut is_listed[id], true) => _ = stack.pop(),
            None => list.extend(stack.pop()),
        }
    }
}
