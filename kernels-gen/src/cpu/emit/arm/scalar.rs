//! Instructions whose result is in a general register or in the flags.

use super::vector::{AND, double};
use super::{ADD_IMMEDIATE, Arm, FAR, Location, Operand, SCRATCH, ZERO};
use crate::cpu::code::{Arith, Lane, Node, Op, Relation, Test, Ty, Unary};

/// Condition codes. Each one's opposite differs in the lowest bit.
const EQUAL: u32 = 0;
pub const NOT_EQUAL: u32 = 1;
const BELOW: u32 = 3;
const MINUS: u32 = 4;
const BELOW_OR_SAME: u32 = 9;
const LESS: u32 = 11;

pub const ADD: u32 = 0x0B00_0000;
pub const COMPARE: u32 = 0x6B00_0000;
const OR: u32 = 0x2A00_0000;
const LEADING_ZEROS: u32 = 0x5AC0_1000;

/// Makes an instruction on general registers one of 64 bits, if the type has that many.
pub fn wide(ty: Ty) -> u32 {
    u32::from(ty.lane.is_wide()) << 31
}

/// `add` with a constant operand, or `sub` with its negation, if an instruction can hold that.
fn add_immediate(operand: Operand) -> Option<u32> {
    let Location::Const(bits) = operand.at else { return None };
    let value = if operand.ty.lane.is_wide() { bits as i64 } else { (bits as i32).into() };
    let size = u32::try_from(value.unsigned_abs()).ok().filter(|&size| size < 4096)?;
    Some(0x1100_0000 | wide(operand.ty) | u32::from(value < 0) << 30 | size << 10)
}

impl Arm<'_> {
    /// Leaves the flags alone.
    pub fn load_immediate(&mut self, register: u8, bits: u64) {
        let parts = [0, 1, 2, 3].map(|n| (n, u32::from((bits >> (16 * n)) as u16)));
        let count = |wanted: u32| parts.iter().filter(|(_, part)| *part == wanted).count();
        // `movz` or `movn` sets the other parts to all zeros or all ones, and `movk` keeps them.
        let (opcode, rest) = if count(0xFFFF) > count(0) { (0x9280_0000, 0xFFFF) } else { (0xD280_0000, 0) };
        let mut others = parts.into_iter().filter(|&(_, part)| part != rest);
        let (n, part) = others.next().unwrap_or((0, rest));
        self.op(opcode | n << 21 | (part ^ rest) << 5, [register]);
        others.for_each(|(n, part)| self.op(0xF280_0000 | n << 21 | part << 5, [register]));
    }

    /// `fmov`, of the first lane.
    fn move_out(&mut self, ty: Ty, registers: [u8; 2]) {
        self.op(0x1E26_0000 | wide(ty) | double(ty), registers);
    }

    /// Gives the condition code that then holds if the operands pass.
    pub fn set_flags(&mut self, test: Test, a: Operand, b: Option<Operand>) -> u32 {
        let (a, is_float) = (self.register(a, 0), test.ty.lane.is_float());
        let Some(b) = b else {
            // `umaxp` brings all lanes into the first 64 bits.
            self.op(0x6EA0_A400, [SCRATCH[1][0], a, a]);
            self.move_out(Ty::scalar(Lane::I64), [FAR, SCRATCH[1][0]]);
            self.op(1 << 31 | COMPARE, [ZERO, FAR, ZERO]);
            return NOT_EQUAL ^ u32::from(test.negated);
        };
        match add_immediate(b).filter(|_| !is_float) {
            // The opposite operation, which sets the flags.
            Some(opcode) => self.op(opcode ^ 3 << 29, [ZERO, a]),
            None => {
                let b = self.register(b, 1);
                match is_float {
                    true => self.op(0x1E20_2000 | double(test.ty), [0, a, b]),
                    false => self.op(COMPARE | wide(test.ty), [ZERO, a, b]),
                }
            }
        }
        // None of the codes for floats holds of a NaN.
        let code = match test.relation {
            Relation::Less { .. } if is_float => MINUS,
            Relation::Less { signed: true } => LESS,
            Relation::Less { signed: false } => BELOW,
            Relation::AtMost => BELOW_OR_SAME,
            _ => EQUAL,
        };
        code ^ u32::from(test.negated)
    }

    /// Computes an integer in `to`, which it gives.
    pub fn general(
        &mut self,
        node: &Node,
        to: u8,
        arg: &dyn Fn(usize) -> Operand,
        second: Option<Operand>,
    ) -> u8 {
        match node.op {
            Op::Arith(arith) => self.integer_arith(arith, node.ty, to, arg(0), arg(1)),
            Op::Compare(test) => {
                let code = self.set_flags(test, arg(0), second);
                // `cset`
                self.op(0x1A9F_07E0 | (code ^ 1) << 12, [to]);
            }
            Op::Select(test) => {
                let code = self.set_flags(test, arg(0), second);
                let registers = [to, self.register(arg(2), 0), self.register(arg(3), 1)];
                self.op(0x1A80_0000 | wide(node.ty) | code << 12, registers);
            }
            Op::TableAddress(table) => {
                let offset = self.assembly.pool(self.assembly.tables[table].clone());
                self.page_of(offset);
                self.op(ADD_IMMEDIATE, [to, FAR]);
            }
            _ => self.integer_from(node, to, arg(0)),
        }
        to
    }

    /// An operation with one operand.
    fn integer_from(&mut self, &Node { op, ty, .. }: &Node, to: u8, operand: Operand) {
        let (from, vector) = (self.register(operand, 0), SCRATCH[1][1]);
        match op {
            Op::Unary(Unary::CountOnes) => {
                // `fmov`, `cnt` and `addv`
                self.op(0x1E27_0000 | wide(ty) | double(ty), [vector, from]);
                self.op(0x0E20_5800, [vector, vector]);
                self.op(0x0E31_B800, [vector, vector]);
                self.move_out(ty, [to, vector]);
            }
            Op::Unary(Unary::TrailingZeros) => {
                // `rbit`
                self.op(0x5AC0_0000 | wide(ty), [to, from]);
                self.op(LEADING_ZEROS | wide(ty), [to, to]);
            }
            Op::Unary(_) => self.op(LEADING_ZEROS | wide(ty), [to, from]),
            // `sxtw`
            Op::Convert { from: Lane::I32, signed: true, .. } => self.op(0x9340_7C00, [to, from]),
            Op::Convert { from: Lane::I32 | Lane::I64, .. } => self.op(OR, [to, ZERO, from]),
            // `fcvtzs` or `fcvtzu`
            Op::Convert { signed, .. } => {
                self.op(0x1E38_0000 | u32::from(!signed) << 16 | wide(ty) | double(operand.ty), [to, from]);
            }
            Op::Transfer => self.move_out(ty, [to, from]),
            Op::Bits => {
                let weights = self.assembly.pool([1u32, 2, 4, 8].map(u32::to_le_bytes).concat());
                self.page_of(weights);
                // `ldr` and `addv`
                self.op(0x3DC0_0000, [vector, FAR]);
                self.op(AND, [vector, vector, from]);
                self.op(0x4EB1_B800, [vector, vector]);
                self.move_out(ty, [to, vector]);
            }
            other => unreachable!("{other:?} gives no integer"),
        }
    }

    fn integer_arith(&mut self, arith: Arith, ty: Ty, to: u8, a: Operand, b: Operand) {
        let a = self.register(a, 0);
        let shift = if let Arith::Shr { signed } = arith { 1 + u32::from(signed) } else { 0 };
        match (arith, b.at, add_immediate(b)) {
            (Arith::Add, _, Some(opcode)) => return self.op(opcode, [to, a]),
            (Arith::Shl | Arith::Shr { .. }, Location::Const(amount), _) => {
                return self.op(OR | wide(ty) | shift << 22 | (amount as u32) << 10, [to, ZERO, a]);
            }
            _ => {}
        }
        let b = self.register(b, 1);
        let divide = |signed: bool| 0x1AC0_0800 | u32::from(signed) << 10;
        let opcode = match arith {
            Arith::Add => ADD,
            Arith::Sub => 0x4B00_0000,
            Arith::Mul => 0x1B00_7C00,
            Arith::And => 0x0A00_0000,
            Arith::Or => OR,
            Arith::Xor => 0x4A00_0000,
            Arith::Shl | Arith::Shr { .. } => 0x1AC0_2000 | shift << 10,
            Arith::MulHigh { signed } => 0x9B40_7C00 | u32::from(!signed) << 23,
            Arith::Quotient { signed } => divide(signed),
            Arith::Remainder { signed } => {
                self.op(divide(signed) | wide(ty), [FAR, a, b]);
                // `msub`
                return self.op(0x1B00_8000 | wide(ty), [to, FAR, b, a]);
            }
            other => unreachable!("{other:?} is not of scalar integers"),
        };
        self.op(opcode | wide(ty), [to, a, b]);
    }
}
