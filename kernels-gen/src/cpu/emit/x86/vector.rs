//! Instructions whose result is in a vector register or in a mask register.

use super::encode::{Opcode, Rm, op};
use super::{Class, Emitter, K7, Location, Operand, RAX, X86};
use crate::cpu::code::{Arith, Lane, Node, Op, Relation, Test, Ty, Unary};

/// The `ps`, `pd`, `ss` or `sd` form of the instruction 0F `byte`.
pub fn float(byte: u32, ty: Ty) -> Opcode {
    let prefix = [[0, 0x66], [0xF3, 0xF2]][usize::from(ty.is_scalar())][usize::from(ty.lane.is_wide())];
    op(prefix << 16 | 0x0F_00 | byte).wide(ty.lane.is_wide())
}

fn arith_opcode(arith: Arith, ty: Ty) -> Opcode {
    let (is_float, is_wide) = (ty.lane.is_float(), ty.lane.is_wide());
    let spelling = match arith {
        Arith::Add if is_float => return float(0x58, ty),
        Arith::Mul if is_float => return float(0x59, ty),
        Arith::Sub if is_float => return float(0x5C, ty),
        Arith::Min { .. } if is_float => return float(0x5D, ty),
        Arith::Max { .. } if is_float => return float(0x5F, ty),
        Arith::Div => return float(0x5E, ty),
        Arith::Add => [0x66_0F_FE, 0x66_0F_D4][usize::from(is_wide)],
        Arith::Sub => [0x66_0F_FA, 0x66_0F_FB][usize::from(is_wide)],
        Arith::Mul => 0x66_0F_38_40,
        Arith::MulHalves => 0x66_0F_F4,
        Arith::And => 0x66_0F_DB,
        Arith::AndNot => 0x66_0F_DF,
        Arith::Or => 0x66_0F_EB,
        Arith::Xor => 0x66_0F_EF,
        Arith::Shl => 0x66_0F_38_47,
        Arith::Shr { signed } => 0x66_0F_38_45 + u32::from(signed),
        Arith::Min { signed } => 0x66_0F_38_3B - 2 * u32::from(signed),
        Arith::Max { signed } => 0x66_0F_38_3F - 2 * u32::from(signed),
        other => unreachable!("{other:?} is of scalar integers"),
    };
    op(spelling).wide(is_wide)
}

impl X86<'_> {
    pub fn clear(&mut self, register: u8) {
        self.simd(op(0x66_0F_EF), register, register, Rm::Register(register));
    }

    /// `to = a op b`, on whole registers of type `ty`.
    fn binary(&mut self, opcode: Opcode, ty: Ty, to: u8, a: Operand, b: Operand) {
        let (size, a, b) = (self.size(ty), self.register(a, self.scratch[1]), self.rm(b));
        self.simd(opcode.sized(size).spanning(if ty.is_scalar() { 0 } else { size }), to, a, b);
    }

    /// `to = op a`. A scalar instruction passes on the upper lanes of a register, which should not be `to`'s old ones.
    fn unary(&mut self, opcode: Opcode, ty: Ty, to: u8, a: Operand) {
        let source = self.register(a, self.scratch[1]);
        self.simd(
            opcode.sized(self.size(ty)),
            to,
            if ty.is_scalar() { source } else { 0 },
            Rm::Register(source),
        );
    }

    /// `to`, or a scratch register if it holds one of `operands`, with a copy of `value`.
    fn start_with(&mut self, value: Operand, to: u8, operands: &[Operand]) -> u8 {
        let here = Location::Register(to);
        let is_taken = value.at != here && operands.iter().any(|operand| operand.at == here);
        let to = if is_taken { self.scratch[0] } else { to };
        self.copy(Location::Register(to), value);
        to
    }

    /// The mask register of an instruction, or 0.
    pub fn predicate(&mut self, mask: Option<Operand>) -> u8 {
        mask.map_or(0, |mask| self.register(mask, K7))
    }

    /// Computes a float, a vector or a mask, in `to` if it can. Gives the register that has it.
    pub fn vector(
        &mut self,
        node: &Node,
        to: u8,
        arg: &dyn Fn(usize) -> Operand,
        operands: [Option<Operand>; 4],
    ) -> u8 {
        let (ty, is_wide, size) = (node.ty, node.ty.lane.is_wide(), self.size(node.ty));
        match node.op {
            Op::Arith(Arith::Xor)
                if self.class(ty) == Class::Mask && matches!(arg(1).at, Location::Const(1..)) =>
            {
                let mask = self.register(arg(0), 0);
                self.vex(op(0x0F_44), to, 0, Rm::Register(mask));
            }
            Op::Arith(arith) if self.class(ty) == Class::Mask => {
                let (a, b) = (self.register(arg(0), 0), self.register(arg(1), K7));
                let n = [Arith::And, Arith::AndNot, Arith::Or].iter().position(|&known| known == arith);
                self.vex(
                    op(n.map_or(0x0F_47, |n| [0x0F_41, 0x0F_42, 0x0F_45][n])).sized(32),
                    to,
                    a,
                    Rm::Register(b),
                );
            }
            Op::Arith(arith) => {
                let mask = self.predicate(operands[3]);
                let to = operands[2].map_or(to, |old| self.start_with(old, to, &[arg(0), arg(1)]));
                let (number, is_arithmetic) = if let Arith::Shr { signed } = arith {
                    (2 + 2 * u8::from(signed), signed)
                } else {
                    (6, false)
                };
                match (arith, arg(1).at) {
                    (Arith::Shl | Arith::Shr { .. }, Location::Const(amount)) => {
                        let opcode = op(0x66_0F_72 + u32::from(is_wide && !is_arithmetic))
                            .wide(is_wide)
                            .with(amount as u8);
                        let source = self.register(arg(0), self.scratch[1]);
                        self.simd(opcode.sized(size).masked(mask, false), number, to, Rm::Register(source));
                    }
                    _ => self.binary(arith_opcode(arith, ty).masked(mask, false), ty, to, arg(0), arg(1)),
                }
                return to;
            }
            Op::Unary(Unary::Sqrt) => self.unary(float(0x51, ty), ty, to, arg(0)),
            Op::Unary(rounding) => {
                let opcode =
                    op(0x66_0F_3A_08 + 2 * u32::from(ty.is_scalar()) + u32::from(is_wide)).wide(is_wide);
                self.unary(opcode.with(8 + rounding as u8 - Unary::Nearest as u8), ty, to, arg(0));
            }
            Op::Fma { negates_product, negates_addend } => {
                let variant = 4 * u32::from(negates_product)
                    + 2 * u32::from(negates_addend)
                    + u32::from(ty.is_scalar());
                let is_there = |n: usize| arg(n).at == Location::Register(to);
                // The forms 213 and 231, which overwrite a factor and the addend.
                let (form, a, b) = match [0, 1].into_iter().find(|&n| is_there(n) && !is_there(2)) {
                    Some(n) => (0x66_0F_38_A8, arg(1 - n), arg(2)),
                    None => {
                        self.copy(Location::Register(to), arg(2));
                        let first = usize::from(!matches!(arg(0).at, Location::Register(_)));
                        (0x66_0F_38_B8, arg(first), arg(1 - first))
                    }
                };
                self.binary(op(form + variant).wide(is_wide), ty, to, a, b);
            }
            Op::Compare(test) => self.compare(test, to, arg(0), arg(1), operands[3]),
            Op::Blend => self.blend(ty, to, arg(3), arg(0), arg(1)),
            Op::Select(test) if test.ty == ty => {
                let mask = if self.has_avx512() { K7 } else { self.scratch[1] };
                self.compare(test, mask, arg(0), arg(1), None);
                self.blend(ty, to, Operand { ty, at: Location::Register(mask) }, arg(2), arg(3));
            }
            Op::Select(test) => {
                let code = self.set_flags(test, arg(0), operands[1]);
                let to = self.start_with(arg(3), to, &[arg(2)]);
                self.skip_if(Some(code ^ 1), |this| this.copy(Location::Register(to), arg(2)));
                return to;
            }
            Op::Convert { from, signed, high } => {
                return self.convert(ty, (from, signed, high), to, arg(0), operands[1]);
            }
            Op::Transfer if self.class(arg(0).ty) == Class::General => {
                let source = self.rm(arg(0));
                self.simd(op(0x66_0F_6E).wide(is_wide), to, 0, source);
            }
            Op::Transfer => return self.register(arg(0), to),
            Op::Splat => match (self.class(arg(0).ty), self.rm(arg(0))) {
                (Class::General, source @ Rm::Register(_)) if self.has_avx512() => {
                    self.simd(op(0x66_0F_38_7C).wide(is_wide).sized(size), to, 0, source);
                }
                (Class::General, source @ Rm::Register(_)) => {
                    self.simd(op(0x66_0F_6E).wide(is_wide), to, 0, source);
                    self.broadcast(ty, to, Rm::Register(to));
                }
                (_, source) => self.broadcast(ty, to, source),
            },
            Op::Permute => match operands[2] {
                None => self.binary(op(0x66_0F_38_16), ty, to, arg(1), arg(0)),
                Some(second) if arg(0).at == Location::Register(to) => {
                    self.binary(op(0x66_0F_38_7F), ty, to, arg(1), second)
                }
                Some(second) => {
                    let to = self.start_with(arg(1), to, &[second]);
                    self.binary(op(0x66_0F_38_77), ty, to, arg(0), second);
                    return to;
                }
            },
            other => unreachable!("{other:?} gives no vector"),
        }
        to
    }

    pub fn broadcast(&mut self, ty: Ty, to: u8, source: Rm) {
        let opcode =
            op(0x66_0F_38_18 + u32::from(ty.lane.is_wide())).wide(ty.lane.is_wide() && self.has_avx512());
        self.simd(opcode.sized(self.size(ty)).spanning(ty.lane.bytes()), to, 0, source);
    }

    fn compare(&mut self, test: Test, to: u8, a: Operand, b: Operand, mask: Option<Operand>) {
        let (is_wide, is_equality) = (test.ty.lane.is_wide(), test.relation == Relation::Equal);
        let predicate =
            u8::from(!is_equality) + u8::from(test.relation == Relation::AtMost) + 4 * u8::from(test.negated);
        let (opcode, a, b) = match test.relation {
            _ if test.ty.lane.is_float() => (float(0xC2, test.ty).with(predicate), a, b),
            Relation::Less { signed: false } => (op(0x66_0F_3A_1E).with(predicate), a, b),
            _ if self.has_avx512() => (op(0x66_0F_3A_1F).with(predicate), a, b),
            Relation::Equal => (op(if is_wide { 0x66_0F_38_29 } else { 0x66_0F_76 }), a, b),
            _ => (op(if is_wide { 0x66_0F_38_37 } else { 0x66_0F_66 }), b, a),
        };
        let mask = self.predicate(mask);
        self.binary(opcode.wide(is_wide).masked(mask, false), test.ty, to, a, b);
    }

    fn blend(&mut self, ty: Ty, to: u8, mask: Operand, then: Operand, otherwise: Operand) {
        let mask = self.register(mask, if self.has_avx512() { K7 } else { self.scratch[1] });
        let opcode = match self.has_avx512() {
            true => op(0x66_0F_38_65).wide(ty.lane.is_wide()).masked(mask, false),
            false => op(0x66_0F_3A_4A).with(mask << 4),
        };
        let otherwise =
            Operand { at: Location::Register(self.register(otherwise, self.scratch[0])), ..otherwise };
        self.binary(opcode, ty, to, otherwise, then);
    }

    fn convert(
        &mut self,
        ty: Ty,
        (from, signed, high): (Lane, bool, bool),
        to: u8,
        a: Operand,
        b: Option<Operand>,
    ) -> u8 {
        use Lane::{F32, F64, I32, I64};
        let (size, [first, second]) = (self.size(ty), self.scratch);
        if self.class(ty) == Class::Mask {
            let (a, b) = (self.register(a, 0), b.map(|b| self.register(b, K7)));
            match b {
                Some(b) => self.vex(op(0x66_0F_4B).sized(32), to, b, Rm::Register(a)),
                None if high => self.vex(op(0x66_0F_3A_30).wide(true).with(8), to, 0, Rm::Register(a)),
                None => return a,
            }
            return to;
        }
        if ty.is_scalar() && from.is_float() {
            self.unary(float(0x5A, a.ty), ty, to, a);
            return to;
        }
        if ty.is_scalar() {
            let source = Rm::Register(self.register(a, RAX));
            self.clear(to);
            self.simd(float(if signed { 0x2A } else { 0x7B }, ty).wide(from.is_wide()), to, to, source);
            return to;
        }
        let spellings = match (from, ty.lane) {
            (I32, I64) => [0x66_0F_38_35, 0x66_0F_38_25],
            (I32 | I64, F32) => [0xF2_0F_7A, 0x0F_5B],
            (I32 | I64, F64) => [0xF3_0F_7A, 0xF3_0F_E6],
            (F32, I32) => [0x0F_78, 0xF3_0F_5B],
            (F64, I32) => [0x0F_78, 0x66_0F_E6],
            (F64, I64) => [0x66_0F_78, 0x66_0F_7A],
            (F32, F64) => [0x0F_5A; 2],
            (F64, F32) => [0x66_0F_5A; 2],
            _ => {
                // The even words of each 16 bytes, and then the quarters in order.
                self.binary(op(0x0F_C6).with(0x88), ty, to, a, b.expect("narrowing takes two vectors"));
                self.simd(op(0x66_0F_3A_01).wide(true).sized(size).with(0xD8), to, 0, Rm::Register(to));
                return to;
            }
        };
        let opcode = op(spellings[usize::from(signed)]).wide(from.is_wide()).sized(size);
        let insert = if self.has_avx512() { 0x66_0F_3A_1A } else { 0x66_0F_3A_18 };
        let mut source = self.rm(a);
        if high {
            let whole = self.register(a, second);
            source = Rm::Register(second);
            self.simd(op(insert + 1).sized(size).with(1), whole, 0, source);
        }
        self.simd(opcode, if b.is_some() { first } else { to }, 0, source);
        if let Some(b) = b {
            let source = self.rm(b);
            self.simd(opcode, second, 0, source);
            self.simd(op(insert).sized(size).with(1), to, first, Rm::Register(second));
        }
        to
    }
}
