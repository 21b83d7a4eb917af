//! The emitter for AArch64, with NEON. Functions follow Arm's standard convention.
//!
//! `x28` holds the frame's address, and `x18` is the system's. `x15` to `x17`, `x30` and the last three vector registers
//! are scratch. Each opcode is the instruction with zeros for its registers, in its 32-bit or `f32` form.

mod memory;
mod scalar;
mod vector;

use super::allocate::{Class, Location, Registers};
use super::{Assembly, Emitter, Operand};
use crate::cpu::Isa;
use crate::cpu::code::{Callee, Node, Op, Test, Ty};
use memory::Transfer;

/// By class, the scratch registers for an instruction's first three operands. The first also takes a spilled result.
const SCRATCH: [[u8; 3]; 2] = [[15, 16, 17], [29, 30, 31]];
/// Holds an address or an offset, for one instruction.
const FAR: u8 = 30;
const FRAME: u8 = 28;
/// The stack pointer in an address or beside an immediate, and otherwise zero.
const ZERO: u8 = 31;

const BRANCH: u32 = 0x1400_0000;
const BRANCH_IF: u32 = 0x5400_0000;
const ADRP: u32 = 0x9000_0000;
const ADD_IMMEDIATE: u32 = 0x9100_0000;
const NOP: u32 = 0xD503_201F;
/// A conditional branch reaches 1 MiB, which a function of this many nodes stays within.
const MOST_NEAR_NODES: usize = 4096;

pub struct Arm<'a> {
    assembly: Assembly<'a>,
    is_long: bool,
}

fn class(ty: Ty) -> Class {
    Class::of(Isa::Neon, ty)
}

impl<'a> Arm<'a> {
    pub fn new(assembly: Assembly<'a>, nodes: usize) -> Self {
        Arm { assembly, is_long: nodes > MOST_NEAR_NODES }
    }

    fn word(&mut self, word: u32) {
        self.assembly.bytes.extend(word.to_le_bytes());
    }

    /// An instruction with its registers in their usual places: the result, and up to two operands.
    fn op<const N: usize>(&mut self, opcode: u32, registers: [u8; N]) {
        let fields = registers.into_iter().zip([0, 5, 16, 10]);
        self.word(fields.fold(opcode, |word, (register, shift)| word | u32::from(register) << shift));
    }

    /// The operand's register, or else the `n`-th scratch register with a copy of it.
    fn register(&mut self, operand: Operand, n: usize) -> u8 {
        let Location::Register(register) = operand.at else {
            let scratch = SCRATCH[class(operand.ty) as usize][n];
            self.copy(Location::Register(scratch), operand);
            return scratch;
        };
        register
    }

    /// Leaves the page of an offset in the pool in [`FAR`]. The next instruction adds the rest.
    fn page_of(&mut self, offset: usize) {
        self.assembly.references.push((self.assembly.bytes.len(), offset));
        self.op(ADRP, [FAR]);
    }

    /// Stores or loads the registers that a function must preserve, in pairs: `x29` and `x30` first, as a frame record.
    fn preserve(&mut self, is_load: bool) {
        let general = [29, 19, 21, 23, 25, 27].map(|first| (0xA900_0000, first));
        let floats = [8, 10, 12, 14].map(|first| (0x6D00_0000, first));
        for ((opcode, first), n) in general.into_iter().chain(floats).zip(0u32..) {
            self.op(opcode | u32::from(is_load) << 22 | (2 * n) << 15, [first, ZERO, 0, first + 1]);
        }
    }

    fn call(&mut self, callee: Callee, argument: Operand) {
        self.copy(Location::Register(0), argument);
        match callee {
            Callee::Native(address) => {
                self.load_immediate(SCRATCH[0][1], address as u64);
                // `blr`
                self.op(0xD63F_0000, [0, SCRATCH[0][1]]);
            }
            Callee::Generated(offset) => {
                self.word(1 << 31 | BRANCH);
                self.patch(self.assembly.bytes.len() - 4, offset).expect("a program is under 128 MiB");
            }
        }
    }
}

/// Of the registers that [`Arm::preserve`] keeps.
const PRESERVED_BYTES: u32 = 160;

impl<'a> Emitter<'a> for Arm<'a> {
    fn assembly(&mut self) -> &mut Assembly<'a> {
        &mut self.assembly
    }

    fn registers(&self) -> Registers {
        let general = (0..SCRATCH[0][0]).chain(19..FRAME).collect();
        Registers { free: [general, (0..SCRATCH[1][0]).collect(), Vec::new()], frame: FRAME }
    }

    fn spare(&self, class: Class) -> u8 {
        SCRATCH[class as usize][1]
    }

    fn enter(&mut self) {
        // `bti c`
        self.word(0xD503_245F);
        self.op(1 << 30 | ADD_IMMEDIATE | PRESERVED_BYTES << 10, [ZERO, ZERO]);
        self.preserve(false);
        self.op(ADD_IMMEDIATE, [29, ZERO]);
        self.op(ADD_IMMEDIATE, [FRAME, 0]);
    }

    fn leave(&mut self) {
        self.preserve(true);
        self.op(ADD_IMMEDIATE | PRESERVED_BYTES << 10, [ZERO, ZERO]);
        // `ret`
        self.word(0xD65F_03C0);
    }

    fn align_loop(&mut self) {
        while !self.assembly.bytes.len().is_multiple_of(16) {
            self.word(NOP);
        }
    }

    fn copy(&mut self, to: Location, from: Operand) {
        let is_general = class(from.ty) == Class::General;
        let whole =
            Transfer { bytes: if is_general { 8 } else { 16 }, is_general, is_load: true, signed: false };
        match (to, from.at) {
            _ if to == from.at => {}
            (Location::Register(to), Location::Register(from)) if is_general => {
                self.op(ADD_IMMEDIATE, [to, from]);
            }
            (Location::Register(to), Location::Register(from)) => self.op(vector::OR, [to, from, from]),
            (Location::Register(to), Location::Slot(offset)) => self.transfer(whole, to, FRAME, offset),
            (Location::Register(to), Location::Const(bits)) if is_general => self.load_immediate(to, bits),
            // `movi`
            (Location::Register(to), Location::Const(0)) => self.op(0x6F00_E400, [to]),
            (Location::Register(to), _) => {
                let offset = self.assembly.pool_constant(from);
                self.page_of(offset);
                self.transfer(whole, to, FAR, 0);
            }
            (Location::Slot(offset), _) => {
                let from = self.register(from, 0);
                self.transfer(Transfer { is_load: false, ..whole }, from, FRAME, offset);
            }
            _ => unreachable!("{to:?} holds no value"),
        }
    }

    fn instruction(&mut self, node: &Node, result: Location, operands: [Option<Operand>; 4]) {
        let class = class(node.ty);
        let to =
            if let Location::Register(register) = result { register } else { SCRATCH[class as usize][0] };
        let arg = |n: usize| operands[n].expect("the operation has this operand");
        let register = match node.op {
            Op::Call(callee) => return self.call(callee, arg(0)),
            Op::Store(access) | Op::Stream(access) => return self.write(node.ty, access, operands),
            Op::Prefetch(access) => return self.prefetch(access, operands),
            Op::CompareSwap(access) => self.compare_swap(access, operands),
            Op::Load(access) | Op::LoadSplat(access) => self.read(node, access, to, operands),
            _ if class == Class::General => self.general(node, to, &arg, operands[1]),
            _ => self.vector(node, to, &arg, operands[1]),
        };
        self.copy(result, Operand { ty: node.ty, at: Location::Register(register) });
    }

    fn jump(&mut self, test: Option<(Test, [Option<Operand>; 2])>) -> usize {
        match test.map(|(test, [a, b])| self.set_flags(test, a.expect("a test has an operand"), b)) {
            Some(code) if self.is_long => {
                self.word(BRANCH_IF | 2 << 5 | code ^ 1);
                self.word(BRANCH);
            }
            Some(code) => self.word(BRANCH_IF | code),
            None => self.word(BRANCH),
        }
        self.assembly.bytes.len() - 4
    }

    fn patch(&mut self, place: usize, target: usize) -> Option<()> {
        let bytes = &mut *self.assembly.bytes;
        let word = |bytes: &[u8], place: usize| Some(u32::from_le_bytes(*bytes[place..].first_chunk()?));
        let field = |unit: u32, bits: u32| {
            let distance = (target >> unit) as i64 - (place >> unit) as i64;
            (distance.unsigned_abs() < 1 << (bits - 1)).then_some(distance as u32 & ((1 << bits) - 1))
        };
        let first = word(bytes, place)?;
        let addition = match first & 0xFF00_0000 {
            BRANCH_IF => field(2, 19)? << 5,
            ADRP => {
                // A load of a vector counts its offset in vectors.
                let next = word(bytes, place + 4)?;
                let within =
                    (target as u32 & 0xFFF) >> if next & 0xFF00_0000 == ADD_IMMEDIATE { 0 } else { 4 };
                bytes[place + 4..][..4].copy_from_slice(&(next | within << 10).to_le_bytes());
                let pages = field(12, 21)?;
                (pages & 3) << 29 | (pages >> 2) << 5
            }
            _ => field(2, 26)?,
        };
        bytes[place..][..4].copy_from_slice(&(first | addition).to_le_bytes());
        Some(())
    }
}
