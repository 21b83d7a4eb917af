//! From the vector IR to machine code. An [`Emitter`] knows the instructions, and this file the order of blocks, the
//! copies between them, and the pool of constants.

mod allocate;
mod arm;
mod place;
mod x86;

use super::Isa;
use super::code::{Block, BlockId, Code, End, Node, Op, Test, Ty};
use allocate::{Allocation, Class, Location, Registers};
use place::Placement;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    ty: Ty,
    at: Location,
}

/// A function's text as it grows, and the constants that will follow it.
pub struct Assembly<'a> {
    isa: Isa,
    bytes: &'a mut Vec<u8>,
    tables: &'a [Vec<u8>],
    pool: Vec<u8>,
    pooled: FxHashMap<Vec<u8>, usize>,
    /// Where the text refers to the pool, and to which offset in it.
    references: Vec<(usize, usize)>,
}

impl Assembly<'_> {
    /// The offset of these bytes in the pool.
    fn pool(&mut self, bytes: Vec<u8>) -> usize {
        *self.pooled.entry(bytes).or_insert_with_key(|bytes| {
            self.pool.resize(self.pool.len().next_multiple_of(bytes.len().next_power_of_two().min(64)), 0);
            self.pool.extend(bytes);
            self.pool.len() - bytes.len()
        })
    }

    /// The offset of a constant operand in the pool. A scalar fills 16 bytes, as some instructions read that many.
    fn pool_constant(&mut self, Operand { ty, at }: Operand) -> usize {
        let size = if ty.is_scalar() { 16 } else { self.isa.vector_bytes() };
        self.pool(match at {
            Location::Const(bits) => bits.to_le_bytes()[..ty.lane.bytes()].repeat(size / ty.lane.bytes()),
            Location::Table(table) => self.tables[table].clone(),
            _ => unreachable!("{at:?} is not a constant"),
        })
    }
}

/// The instructions of one architecture. A function takes its frame's address, and may change any vector register.
trait Emitter<'a> {
    fn assembly(&mut self) -> &mut Assembly<'a>;
    fn registers(&self) -> Registers;
    /// A register that holds no value, and that [`Emitter::copy`] does not use.
    fn spare(&self, class: Class) -> u8;
    fn enter(&mut self);
    fn leave(&mut self);
    fn align_loop(&mut self);
    fn copy(&mut self, to: Location, from: Operand);
    /// The result may be where any operand is.
    fn instruction(&mut self, node: &Node, result: Location, operands: [Option<Operand>; 4]);
    /// Jumps if the operands pass the test, or with none in any case. Gives the place to patch.
    fn jump(&mut self, test: Option<(Test, [Option<Operand>; 2])>) -> usize;
    /// Makes what is at `place` refer to `target`, unless that is too far.
    fn patch(&mut self, place: usize, target: usize) -> Option<()>;
}

/// Appends the function to `bytes`, and gives its offset. Also adds its spilled values to its frame.
pub fn emit(code: &mut Code, bytes: &mut Vec<u8>) -> Option<usize> {
    bytes.resize(bytes.len().next_multiple_of(64), 0);
    let (entry, tables) = (bytes.len(), std::mem::take(&mut code.tables));
    let (pool, pooled, references) = Default::default();
    let assembly = Assembly { isa: code.isa, bytes, tables: &tables, pool, pooled, references };
    let emitter: &mut dyn Emitter = match code.isa {
        Isa::Avx512 | Isa::Avx2 => &mut x86::X86::new(assembly),
        Isa::Neon => &mut arm::Arm::new(assembly, code.nodes.len()),
    };
    let placement = place::place(code);
    let allocation = allocate::allocate(code, &placement, &emitter.registers());
    Writer { code, placement, allocation, emitter }.function()?;
    Some(entry)
}

struct Writer<'a, 'b> {
    code: &'b Code,
    placement: Placement,
    allocation: Allocation,
    emitter: &'b mut dyn Emitter<'a>,
}

impl Writer<'_, '_> {
    fn function(&mut self) -> Option<()> {
        let blocks = &self.code.blocks;
        let mut order: Vec<_> = (0..blocks.len())
            .filter(|&block| blocks[block].heat > 0.0 && self.landing(block) == block)
            .collect();
        order.sort_by_key(|&block| blocks[block].is_rare);
        let mut is_loop = vec![false; blocks.len()];
        for (number, block) in blocks.iter().enumerate().filter(|(_, block)| !block.is_rare) {
            if let End::Jump(target, _) = block.end {
                is_loop[target] |= target <= number;
            }
        }
        let (mut starts, mut jumps) = (vec![0; blocks.len()], Vec::new());
        self.emitter.enter();
        for (n, &block) in order.iter().enumerate() {
            if is_loop[block] {
                self.emitter.align_loop();
            }
            starts[block] = self.emitter.assembly().bytes.len();
            self.instructions(block);
            self.end(block, order.get(n + 1).copied(), &mut jumps);
        }
        let Assembly { bytes, pool, references, .. } = self.emitter.assembly();
        bytes.resize(bytes.len().next_multiple_of(64), 0);
        let pool_start = bytes.len();
        bytes.append(pool);
        let constants =
            std::mem::take(references).into_iter().map(|(place, offset)| (place, pool_start + offset));
        let mut patches = jumps.into_iter().map(|(place, block)| (place, starts[block])).chain(constants);
        patches.try_for_each(|(place, target)| self.emitter.patch(place, target))
    }

    fn operand(&self, id: usize) -> Operand {
        Operand { ty: self.code.nodes[id].ty, at: self.allocation.locations[id] }
    }

    /// Whether a node needs an instruction where it is placed.
    fn is_computed(&self, id: usize) -> bool {
        let op = self.code.nodes[id].op;
        op.has_effect()
            || op != Op::Frame && matches!(self.operand(id).at, Location::Register(_) | Location::Slot(_))
    }

    /// The block itself, or where it leads if it is one side of a branch and has nothing to do.
    fn landing(&self, block: BlockId) -> BlockId {
        let Block { dominator, ref end, .. } = self.code.blocks[block];
        let is_side =
            matches!(self.code.blocks[dominator].end, End::Branch(.., sides) if sides.contains(&block));
        let is_idle =
            || self.copies(block).is_empty() && !self.placement[block].iter().any(|&id| self.is_computed(id));
        match end {
            End::Jump(target, _) if is_side && is_idle() => *target,
            _ => block,
        }
    }

    /// What the block's jump must move: where to, and from where.
    fn copies(&self, block: BlockId) -> Vec<(Location, Operand)> {
        let End::Jump(target, values) = &self.code.blocks[block].end else { return Vec::new() };
        let copy = |(&phi, &value)| (self.operand(phi).at, self.operand(value));
        self.code.blocks[*target]
            .phis
            .iter()
            .zip(values)
            .map(copy)
            .filter(|(to, from)| *to != from.at)
            .collect()
    }

    fn instructions(&mut self, block: BlockId) {
        for &id in &self.placement[block] {
            let (node, result) = (&self.code.nodes[id], self.operand(id).at);
            let mut operands = node.args.map(|arg| arg.map(|arg| self.operand(arg)));
            let saved = self.allocation.saved.get(&id).map_or(&[][..], |saved| saved);
            for &(ty, register, slot) in saved {
                self.emitter.copy(Location::Slot(slot), Operand { ty, at: Location::Register(register) });
            }
            if let Some(amount) =
                node.args[1].filter(|&amount| !place::inputs(self.code, id).any(|input| input == amount))
            {
                operands[1] =
                    self.code.bits(amount).map(|bits| Operand { ty: node.ty, at: Location::Const(bits) });
            }
            match node.op {
                _ if !self.is_computed(id) => {}
                Op::Const(bits) => {
                    self.emitter.copy(result, Operand { ty: node.ty, at: Location::Const(bits) })
                }
                Op::Table(table) => {
                    self.emitter.copy(result, Operand { ty: node.ty, at: Location::Table(table) })
                }
                _ => self.emitter.instruction(node, result, operands),
            }
            for &(ty, register, slot) in saved {
                self.emitter.copy(Location::Register(register), Operand { ty, at: Location::Slot(slot) });
            }
        }
    }

    fn end(&mut self, block: BlockId, next: Option<BlockId>, jumps: &mut Vec<(usize, BlockId)>) {
        let target = match self.code.blocks[block].end {
            End::Return => return self.emitter.leave(),
            End::Jump(target, _) => {
                self.copy_at_once(self.copies(block));
                target
            }
            End::Branch(mut test, operands, targets) => {
                let mut targets = targets.map(|target| self.landing(target));
                if Some(targets[0]) == next {
                    targets.reverse();
                    test.negated = !test.negated;
                }
                let operands = operands.map(|operand| operand.map(|id| self.operand(id)));
                jumps.push((self.emitter.jump(Some((test, operands))), targets[0]));
                targets[1]
            }
        };
        if Some(target) != next {
            jumps.push((self.emitter.jump(None), target));
        }
    }

    /// Makes each copy as if none of the others had been made.
    fn copy_at_once(&mut self, mut copies: Vec<(Location, Operand)>) {
        let class = |operand: &Operand| Class::of(self.code.isa, operand.ty);
        while let Some(&(_, blocked)) = copies.first() {
            let is_read = |(to, own): &(Location, Operand)| {
                copies.iter().any(|(_, from)| from.at == *to && class(from) == class(own))
            };
            if let Some(ready) = copies.iter().position(|copy| !is_read(copy)) {
                let (to, from) = copies.swap_remove(ready);
                self.emitter.copy(to, from);
                continue;
            }
            // Only cycles are left.
            let spare = Location::Register(self.emitter.spare(class(&blocked)));
            self.emitter.copy(spare, blocked);
            copies[0].1.at = spare;
        }
    }
}
