//! Instructions whose result is in a general register or in the flags.

use super::encode::{Rm, op};
use super::vector::float;
use super::{Emitter, K7, Location, Operand, RAX, RDX, X86};
use crate::cpu::code::{Arith, Lane, Node, Op, Relation, Test, Unary};

/// Condition codes. Each one's opposite differs in the lowest bit.
const BELOW: u8 = 2;
const EQUAL: u8 = 4;
const NOT_EQUAL: u8 = 5;
const ABOVE: u8 = 7;
const LESS: u8 = 12;

/// A constant that an instruction can hold.
fn immediate(operand: Operand) -> Option<i32> {
    let Location::Const(bits) = operand.at else { return None };
    if operand.ty.lane.is_wide() { i32::try_from(bits as i64).ok() } else { Some(bits as i32) }
}

impl X86<'_> {
    /// Leaves the flags alone.
    pub fn load_immediate(&mut self, register: u8, bits: u64) {
        let is_wide = bits >> 32 != 0;
        self.raw(&[0x40 | u8::from(is_wide) << 3 | register >> 3, 0xB8 | register & 7]);
        self.raw(&bits.to_le_bytes()[..4 << u8::from(is_wide)]);
    }

    /// `add`, `or`, `and`, `sub`, `xor` or `cmp`, by its number among the eight of its kind.
    fn alu(&mut self, number: u8, register: u8, other: Operand) {
        let (is_wide, rm) = (other.ty.lane.is_wide(), Rm::Register(register));
        match immediate(other) {
            Some(short @ -128..128) => self.legacy(op(0x83).wide(is_wide).with(short as u8), number, rm),
            Some(long) => self.legacy_with(op(0x81).wide(is_wide), number, rm, &long.to_le_bytes()),
            None => {
                let other = self.rm(other);
                self.legacy(op(u32::from(number) << 3 | 3).wide(is_wide), register, other);
            }
        }
    }

    /// Gives the condition code that then holds if the operands pass.
    pub fn set_flags(&mut self, test: Test, a: Operand, b: Option<Operand>) -> u8 {
        let is_wide = test.ty.lane.is_wide();
        let code = match b {
            None if self.has_avx512() => {
                let mask = self.register(a, K7);
                self.vex(op(if is_wide { 0x66_0F_98 } else { 0x0F_98 }), mask, 0, Rm::Register(mask));
                NOT_EQUAL
            }
            None => {
                let mask = self.register(a, self.scratch[1]);
                self.vex(op(0x66_0F_38_0E).sized(32), mask, 0, Rm::Register(mask));
                NOT_EQUAL
            }
            Some(b) if test.ty.lane.is_float() => {
                // Compared the other way round, a NaN fails as it should.
                let (b, a) = (self.register(b, self.scratch[1]), self.rm(a));
                self.simd(op(if is_wide { 0x66_0F_2E } else { 0x0F_2E }).wide(is_wide), b, 0, a);
                match test.relation {
                    Relation::Less { .. } => ABOVE,
                    Relation::AtMost => BELOW ^ 1,
                    _ => {
                        // `setnp al; sete dl; test al, dl`
                        self.raw(&[0x0F, 0x9B, 0xC0, 0x0F, 0x94, 0xC2, 0x84, 0xD0]);
                        NOT_EQUAL
                    }
                }
            }
            Some(b) => {
                let a = self.register(a, RAX);
                self.alu(7, a, b);
                match test.relation {
                    Relation::Less { signed: true } => LESS,
                    Relation::Less { signed: false } => BELOW,
                    _ => EQUAL,
                }
            }
        };
        code ^ u8::from(test.negated)
    }

    /// Computes an integer, in `to` if it can. Gives the register that has it.
    pub fn general(
        &mut self,
        node: &Node,
        to: u8,
        arg: &dyn Fn(usize) -> Operand,
        second: Option<Operand>,
    ) -> u8 {
        let is_wide = node.ty.lane.is_wide();
        let mut unary = |spelling, is_wide, operand| {
            let operand = self.rm(operand);
            self.legacy(op(spelling).wide(is_wide), to, operand);
        };
        match node.op {
            Op::Arith(arith) => return self.integer_arith(arith, to, arg(0), arg(1)),
            Op::Unary(Unary::CountOnes) => unary(0xF3_0F_B8, is_wide, arg(0)),
            Op::Unary(Unary::TrailingZeros) => unary(0xF3_0F_BC, is_wide, arg(0)),
            Op::Unary(_) => unary(0xF3_0F_BD, is_wide, arg(0)),
            Op::Convert { from: Lane::I32, signed: true, .. } => unary(0x63, true, arg(0)),
            Op::Convert { from: Lane::I32 | Lane::I64, .. } => unary(0x8B, false, arg(0)),
            Op::Convert { signed, .. } => {
                let (opcode, source) = (float(if signed { 0x2C } else { 0x78 }, arg(0).ty), self.rm(arg(0)));
                self.simd(opcode.wide(is_wide), to, 0, source);
            }
            Op::Transfer => match arg(0).at {
                Location::Register(source) => {
                    self.simd(op(0x66_0F_7E).wide(is_wide), source, 0, Rm::Register(to))
                }
                _ => unary(0x8B, is_wide, arg(0)),
            },
            Op::Bits => {
                let (spelling, scratch) =
                    if self.has_avx512() { (0x0F_93, K7) } else { (0x0F_50, self.scratch[1]) };
                let mask = self.register(arg(0), scratch);
                self.vex(
                    op(spelling).sized(if self.has_avx512() { 16 } else { 32 }),
                    to,
                    0,
                    Rm::Register(mask),
                );
            }
            Op::Compare(test) => {
                let code = self.set_flags(test, arg(0), second);
                self.legacy(op(0x0F_90 | u32::from(code)), 0, Rm::Register(RAX));
                self.legacy(op(0x0F_B6), to, Rm::Register(RAX));
            }
            Op::Select(test) => {
                let code = self.set_flags(test, arg(0), second);
                let is_there = arg(2).at == Location::Register(to);
                let (first, other) = if is_there { (arg(2), arg(3)) } else { (arg(3), arg(2)) };
                self.copy(Location::Register(to), first);
                let other = Rm::Register(self.register(other, RDX));
                self.legacy(op(0x0F_40 | u32::from(code ^ u8::from(is_there))).wide(is_wide), to, other);
            }
            Op::TableAddress(table) => {
                let offset = self.assembly.pool(self.assembly.tables[table].clone());
                self.legacy(op(0x8D).wide(true), to, Rm::Pool(offset));
            }
            other => unreachable!("{other:?} gives no integer"),
        }
        to
    }

    fn integer_arith(&mut self, arith: Arith, mut to: u8, mut a: Operand, mut b: Operand) -> u8 {
        let is_wide = a.ty.lane.is_wide();
        if b.at == Location::Register(to)
            && matches!(arith, Arith::Add | Arith::Mul | Arith::And | Arith::Or | Arith::Xor)
        {
            (a, b) = (b, a);
        }
        let shift = if let Arith::Shr { signed } = arith {
            [(5, 0xF2), (7, 0xF3)][usize::from(signed)]
        } else {
            (4, 0x66)
        };
        match (arith, a.at, b.at, immediate(b)) {
            (Arith::Add, Location::Register(base), _, Some(offset)) if base != to => {
                self.legacy(op(0x8D).wide(is_wide), to, Rm::Memory { base, index: None, offset });
            }
            (Arith::Add, Location::Register(base), Location::Register(index), _) if base != to => {
                self.legacy(
                    op(0x8D).wide(is_wide),
                    to,
                    Rm::Memory { base, index: Some((index, 1)), offset: 0 },
                );
            }
            (Arith::Mul, _, _, Some(factor)) => {
                let a = self.rm(a);
                self.legacy_with(op(0x69).wide(is_wide), to, a, &factor.to_le_bytes());
            }
            (Arith::Shl | Arith::Shr { .. }, _, _, Some(amount)) => {
                self.copy(Location::Register(to), a);
                self.legacy(op(0xC1).wide(is_wide).with(amount as u8), shift.0, Rm::Register(to));
            }
            (Arith::Shl | Arith::Shr { .. }, ..) => {
                let (amount, a) = (self.register(b, RDX), self.rm(a));
                self.vex(op(shift.1 << 24 | 0x0F_38_F7).wide(is_wide), to, amount, a);
            }
            (Arith::MulHigh { signed }, ..) => {
                self.copy(Location::Register(RAX), a);
                let b = self.rm(b);
                self.legacy(op(0xF7).wide(is_wide), 4 + u8::from(signed), b);
                return RDX;
            }
            (Arith::Quotient { signed } | Arith::Remainder { signed }, ..) => {
                self.divide(signed, a, b);
                return if arith == (Arith::Quotient { signed }) { RAX } else { RDX };
            }
            _ => {
                if b.at == Location::Register(to) && a.at != b.at {
                    to = RAX;
                }
                self.copy(Location::Register(to), a);
                match [Arith::Add, Arith::Or, Arith::And, Arith::Sub, Arith::Xor]
                    .iter()
                    .position(|&known| known == arith)
                {
                    Some(n) => self.alu([0, 1, 4, 5, 6][n], to, b),
                    None => {
                        let b = self.rm(b);
                        self.legacy(op(0x0F_AF).wide(is_wide), to, b);
                    }
                }
            }
        }
        to
    }

    /// Leaves the quotient in `rax` and the remainder in `rdx`.
    fn divide(&mut self, signed: bool, a: Operand, b: Operand) {
        let (is_wide, divisor) = (a.ty.lane.is_wide(), self.rm(b));
        let divide = |this: &mut Self, signed: bool, is_wide: bool| {
            // `cdq` or `cqo`, or else `xor edx, edx`
            this.raw(if signed { &[0x48, 0x99][usize::from(!is_wide)..] } else { &[0x31, 0xD2] });
            this.legacy(op(0xF7).wide(is_wide), 6 + u8::from(signed), divisor);
        };
        self.copy(Location::Register(RAX), a);
        if !is_wide {
            return divide(self, signed, false);
        }
        // Many processors take three times as long over 64 bits, even if the upper halves are zero.
        self.legacy(op(0x8B).wide(true), RDX, divisor);
        self.legacy(op(0x0B).wide(true), RDX, Rm::Register(RAX));
        self.legacy(op(0xC1).wide(true).with(32), 5, Rm::Register(RDX));
        self.skip_if(Some(NOT_EQUAL), |this| {
            divide(this, false, false);
            this.legacy(op(0x3B), RAX, Rm::Register(RAX));
        });
        self.skip_if(Some(EQUAL), |this| divide(this, signed, true));
    }
}
