//! The emitter for x86-64, with AVX2 or AVX-512. Functions follow the System V convention on every system.
//!
//! `rbp` holds the frame's address. `rax`, `rdx`, the last two vector registers, `k0` and `k7` are scratch.

mod encode;
mod memory;
mod scalar;
mod vector;

use super::allocate::{Class, Location, Registers};
use super::{Assembly, Emitter, Operand};
use crate::cpu::Isa;
use crate::cpu::code::{Callee, Node, Op, Test, Ty};
use encode::{Rm, op};

const RAX: u8 = 0;
const RDX: u8 = 2;
const RBP: u8 = 5;
const RDI: u8 = 7;
/// Those that a function must preserve.
const PRESERVED: [u8; 6] = [3, RBP, 12, 13, 14, 15];
/// The scratch mask that an instruction can take. `k0` stands for no mask.
const K7: u8 = 7;
const VZEROUPPER: [u8; 3] = [0xC5, 0xF8, 0x77];

pub struct X86<'a> {
    assembly: Assembly<'a>,
    /// The two scratch vector registers.
    scratch: [u8; 2],
    streams: bool,
}

impl<'a> X86<'a> {
    pub fn new(assembly: Assembly<'a>) -> Self {
        let first = assembly.isa.vector_registers() as u8;
        X86 { assembly, scratch: [first, first + 1], streams: false }
    }

    fn has_avx512(&self) -> bool {
        self.assembly.isa == Isa::Avx512
    }

    fn class(&self, ty: Ty) -> Class {
        Class::of(self.assembly.isa, ty)
    }

    /// The bytes of the vector register that holds this type.
    fn size(&self, ty: Ty) -> usize {
        if ty.is_scalar() { 16 } else { self.assembly.isa.vector_bytes() }
    }

    fn rm(&mut self, operand: Operand) -> Rm {
        match operand.at {
            Location::Register(register) => Rm::Register(register),
            Location::Slot(offset) => Rm::Memory { base: RBP, index: None, offset },
            _ => Rm::Pool(self.assembly.pool_constant(operand)),
        }
    }

    /// The operand's register, or else `scratch` with a copy of it.
    fn register(&mut self, operand: Operand, scratch: u8) -> u8 {
        let Location::Register(register) = operand.at else {
            self.copy(Location::Register(scratch), operand);
            return scratch;
        };
        register
    }

    fn push(&mut self, register: u8, is_pop: bool) {
        self.raw(&[0x41, 0x50 | u8::from(is_pop) << 3 | register & 7][usize::from(register < 8)..]);
    }

    /// Jumps over the few bytes of `body` on this condition code, or with none in any case.
    fn skip_if(&mut self, condition: Option<u8>, body: impl FnOnce(&mut Self)) {
        self.raw(&[condition.map_or(0xEB, |code| 0x70 | code), 0]);
        let start = self.assembly.bytes.len();
        body(self);
        self.assembly.bytes[start - 1] = (self.assembly.bytes.len() - start) as u8;
    }

    fn call(&mut self, callee: Callee, argument: Operand) {
        self.copy(Location::Register(RDI), argument);
        // Code without AVX is slow while the upper halves are in use.
        self.raw(&VZEROUPPER);
        match callee {
            Callee::Native(address) => {
                self.load_immediate(RAX, address as u64);
                self.legacy(op(0xFF), 2, Rm::Register(RAX));
            }
            Callee::Generated(offset) => {
                self.raw(&[0xE8, 0, 0, 0, 0]);
                self.patch(self.assembly.bytes.len() - 4, offset);
            }
        }
    }
}

impl<'a> Emitter<'a> for X86<'a> {
    fn assembly(&mut self) -> &mut Assembly<'a> {
        &mut self.assembly
    }

    fn registers(&self) -> Registers {
        let general = [1, 3, 6, 7].into_iter().chain(8..16).collect();
        Registers { free: [general, (0..self.scratch[0]).collect(), (1..K7).collect()], frame: RBP }
    }

    fn spare(&self, class: Class) -> u8 {
        [RDX, self.scratch[1], K7][class as usize]
    }

    fn enter(&mut self) {
        // `endbr64`, and a seventh push to align the stack.
        self.raw(&[0xF3, 0x0F, 0x1E, 0xFA]);
        PRESERVED.into_iter().chain([RAX]).for_each(|register| self.push(register, false));
        self.legacy(op(0x8B).wide(true), RBP, Rm::Register(RDI));
    }

    fn leave(&mut self) {
        if self.streams {
            // `sfence`, without which other threads might not see streamed stores.
            self.raw(&[0x0F, 0xAE, 0xF8]);
        }
        PRESERVED.into_iter().chain([RAX]).rev().for_each(|register| self.push(register, true));
        self.raw(&VZEROUPPER);
        self.raw(&[0xC3]);
    }

    fn align_loop(&mut self) {
        while !self.assembly.bytes.len().is_multiple_of(32) {
            let gap = (32 - self.assembly.bytes.len() % 32).min(8);
            // The `nop`s of one to eight bytes.
            let long = [0x0F, 0x1F, [0, 0x40, 0x44, 0x44, 0x80, 0x84][gap.max(3) - 3], 0, 0, 0, 0, 0];
            let prefixes = usize::from(gap == 2 || gap == 6);
            self.raw(&[0x66][..prefixes]);
            self.raw(if gap < 3 { &[0x90] } else { &long[..gap - prefixes] });
        }
    }

    fn copy(&mut self, to: Location, from: Operand) {
        let (class, size) = (self.class(from.ty), self.size(from.ty));
        let moves = [[0x8B, 0x89], [0x0F_10, 0x0F_11], [0x0F_90, 0x0F_91]][class as usize];
        let (opcode, register, rm) = match (to, from.at) {
            _ if to == from.at => return,
            (Location::Register(to), Location::Const(bits)) if class == Class::General => {
                return self.load_immediate(to, bits);
            }
            (Location::Register(to), Location::Const(0)) if class == Class::Vector => return self.clear(to),
            (Location::Register(to), _) => (op(moves[0]), to, self.rm(from)),
            _ => (
                op(moves[1]),
                self.register(from, [RAX, self.scratch[0], 0][class as usize]),
                self.rm(Operand { at: to, ..from }),
            ),
        };
        match class {
            Class::General => self.legacy(opcode.wide(true), register, rm),
            Class::Vector => self.simd(opcode.sized(size).spanning(size), register, 0, rm),
            Class::Mask => self.vex(opcode, register, 0, rm),
        }
    }

    fn instruction(&mut self, node: &Node, result: Location, operands: [Option<Operand>; 4]) {
        let class = self.class(node.ty);
        let wanted = if let Location::Register(register) = result {
            register
        } else {
            [RAX, self.scratch[0], 0][class as usize]
        };
        let arg = |n: usize| operands[n].expect("the operation has this operand");
        let register = match node.op {
            Op::Call(callee) => return self.call(callee, arg(0)),
            Op::Store(_) | Op::Stream(_) | Op::Scatter(_) | Op::Prefetch(_) => {
                return self.write(node, operands);
            }
            Op::Load(_) | Op::LoadSplat(_) | Op::Gather(_) | Op::CompareSwap(_) => {
                self.read(node, wanted, operands)
            }
            _ if class == Class::General => self.general(node, wanted, &arg, operands[1]),
            _ => self.vector(node, wanted, &arg, operands),
        };
        self.copy(result, Operand { ty: node.ty, at: Location::Register(register) });
    }

    fn jump(&mut self, test: Option<(Test, [Option<Operand>; 2])>) -> usize {
        match test.map(|(test, [a, b])| self.set_flags(test, a.expect("a test has an operand"), b)) {
            Some(code) => self.raw(&[0x0F, 0x80 | code, 0, 0, 0, 0]),
            None => self.raw(&[0xE9, 0, 0, 0, 0]),
        }
        self.assembly.bytes.len() - 4
    }

    fn patch(&mut self, place: usize, target: usize) -> Option<()> {
        let field = self.assembly.bytes[place..].first_chunk_mut()?;
        let distance = i64::from(i32::from_le_bytes(*field)) + target as i64 - (place as i64 + 4);
        *field = i32::try_from(distance).ok()?.to_le_bytes();
        Some(())
    }
}
