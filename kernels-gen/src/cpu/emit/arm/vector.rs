//! Instructions whose result is in a vector register. A scalar float lies in the first lane of one.

use super::scalar::wide;
use super::{Arm, Class, Emitter, Location, Operand, SCRATCH, class};
use crate::cpu::code::{Arith, Lane, Node, Op, Relation, Test, Ty, Unary};

pub const AND: u32 = 0x4E20_1C00;
pub const OR: u32 = 0x4EA0_1C00;
const FLOAT_GREATER: u32 = 0x6EA0_E400;
/// Makes an instruction that widens take the upper half, and one that narrows fill it.
const UPPER: u32 = 1 << 30;

/// Makes an instruction on floats or on lanes one of 64 bits, if the type has that many.
pub fn double(ty: Ty) -> u32 {
    u32::from(ty.lane.is_wide()) << 22
}

/// Makes an instruction on lanes the unsigned one of its pair.
fn sign(signed: bool) -> u32 {
    u32::from(!signed) << 29
}

/// The scalar or the vector form.
fn float(ty: Ty, [scalar, vector]: [u32; 2]) -> u32 {
    double(ty) | if ty.is_scalar() { scalar } else { vector }
}

fn arith_opcode(arith: Arith, ty: Ty) -> u32 {
    let integer = |opcode: u32| opcode | double(ty);
    match (arith, ty.lane.is_float()) {
        (Arith::Add, true) => float(ty, [0x1E20_2800, 0x4E20_D400]),
        (Arith::Sub, true) => float(ty, [0x1E20_3800, 0x4EA0_D400]),
        (Arith::Mul, true) => float(ty, [0x1E20_0800, 0x6E20_DC00]),
        (Arith::Div, _) => float(ty, [0x1E20_1800, 0x6E20_FC00]),
        (Arith::Add, _) => integer(0x4EA0_8400),
        (Arith::Sub, _) => integer(0x6EA0_8400),
        (Arith::Mul, _) => 0x4EA0_9C00,
        (Arith::And, _) => AND,
        (Arith::Or, _) => OR,
        (Arith::Xor, _) => 0x6E20_1C00,
        (Arith::Min { signed }, _) => 0x4EA0_6C00 | sign(signed),
        (Arith::Max { signed }, _) => 0x4EA0_6400 | sign(signed),
        // It shifts left, or by a negative amount right.
        (Arith::Shl, _) => integer(0x6EA0_4400),
        (Arith::Shr { signed }, _) => integer(0x4EA0_4400 | sign(signed)),
        (other, _) => unreachable!("{other:?} has no instruction for lanes"),
    }
}

impl Arm<'_> {
    /// Computes a float, a vector or a mask, in `to` if it can. Gives the register that has it.
    pub fn vector(
        &mut self,
        node: &Node,
        to: u8,
        arg: &dyn Fn(usize) -> Operand,
        second: Option<Operand>,
    ) -> u8 {
        let ty = node.ty;
        match node.op {
            Op::Arith(arith) => return self.arith(arith, ty, to, arg(0), arg(1)),
            Op::Unary(unary) => {
                let forms = match unary {
                    Unary::Sqrt => [0x1E21_C000, 0x6EA1_F800],
                    Unary::Nearest => [0x1E24_4000, 0x4E21_8800],
                    Unary::Floor => [0x1E25_4000, 0x4E21_9800],
                    Unary::Ceil => [0x1E24_C000, 0x4EA1_8800],
                    _ => [0x1E25_C000, 0x4EA1_9800],
                };
                let from = self.register(arg(0), 0);
                self.op(float(ty, forms), [to, from]);
            }
            Op::Fma { negates_product, negates_addend } => {
                let (a, b, c) =
                    (self.register(arg(0), 1), self.register(arg(1), 2), self.register(arg(2), 0));
                if ty.is_scalar() {
                    let variant =
                        u32::from(negates_addend) << 21 | u32::from(negates_product != negates_addend) << 15;
                    self.op(0x1F00_0000 | double(ty) | variant, [to, a, b, c]);
                    return to;
                }
                let is_free = to != a && to != b || to == c && !negates_addend;
                let to = if is_free { to } else { SCRATCH[1][0] };
                match negates_addend {
                    // `fneg`
                    true => self.op(0x6EA0_F800 | double(ty), [to, c]),
                    false => self.copy(Location::Register(to), Operand { ty, at: Location::Register(c) }),
                }
                // `fmla` or `fmls`
                self.op(0x4E20_CC00 | double(ty) | u32::from(negates_product) << 23, [to, a, b]);
                return to;
            }
            Op::Compare(test) => self.compare(test, to, arg(0), arg(1)),
            Op::Blend => {
                let registers =
                    [self.register(arg(3), 0), self.register(arg(0), 1), self.register(arg(1), 2)];
                self.blend(to, registers);
            }
            Op::Select(test) => {
                let code = self.set_flags(test, arg(0), second);
                let registers = [to, self.register(arg(2), 0), self.register(arg(3), 1)];
                // `fcsel`
                self.op(0x1E20_0C00 | double(ty) | code << 12, registers);
            }
            Op::Convert { signed, high, from } if !ty.is_scalar() => {
                return self.convert(ty, (from, signed, high), to, arg(0), second);
            }
            Op::Convert { signed, from, .. } => {
                // `fcvt`, `scvtf` or `ucvtf`
                let opcode = match from {
                    Lane::F32 => 0x1E22_C000,
                    Lane::F64 => 0x1E62_4000,
                    _ => 0x1E22_0000 | u32::from(!signed) << 16 | wide(arg(0).ty) | double(ty),
                };
                let from = self.register(arg(0), 0);
                self.op(opcode, [to, from]);
            }
            Op::Transfer if class(arg(0).ty) == Class::General => {
                let from = self.register(arg(0), 0);
                // `fmov`
                self.op(0x1E27_0000 | wide(ty) | double(ty), [to, from]);
            }
            Op::Transfer => return self.register(arg(0), 0),
            Op::Splat => {
                let from = self.register(arg(0), 0);
                self.splat(ty, class(arg(0).ty), [to, from]);
            }
            Op::Permute => {
                let registers = [to, self.register(arg(0), 0), self.register(arg(1), 1)];
                // `tbl`
                self.op(0x4E00_0000, registers);
            }
            other => unreachable!("{other:?} gives no vector"),
        }
        to
    }

    /// `dup`.
    pub fn splat(&mut self, ty: Ty, from: Class, registers: [u8; 2]) {
        let opcode = if from == Class::General { 0x4E00_0C00 } else { 0x4E00_0400 };
        self.op(opcode | (ty.lane.bytes() as u32) << 16, registers);
    }

    /// Doubles the width of half of the integer lanes, which have this many `bytes`.
    pub fn widen(&mut self, bytes: u8, signed: bool, is_upper: bool, registers: [u8; 2]) {
        self.op(
            0x0F00_A400 | sign(signed) | (UPPER * u32::from(is_upper)) | u32::from(bytes) << 19,
            registers,
        );
    }

    fn arith(&mut self, arith: Arith, ty: Ty, to: u8, a: Operand, b: Operand) -> u8 {
        let ([first, second, third], bits) = (SCRATCH[1], 8 * ty.lane.bytes() as u32);
        let a = self.register(a, 1);
        if let (Arith::Shl | Arith::Shr { .. }, Location::Const(amount)) = (arith, b.at) {
            let opcode = match arith {
                Arith::Shr { signed } => 0x4F00_0400 | sign(signed) | (2 * bits - amount as u32) << 16,
                _ => 0x4F00_5400 | (bits + amount as u32) << 16,
            };
            self.op(opcode, [to, a]);
            return to;
        }
        let b = self.register(b, 2);
        match arith {
            // `bic`
            Arith::AndNot => self.op(0x4E60_1C00, [to, b, a]),
            // The processor's own `fmin` and `fmax` treat a NaN otherwise.
            Arith::Min { .. } | Arith::Max { .. } if ty.lane.is_float() => {
                let is_min = matches!(arith, Arith::Min { .. });
                let mask = if to == a || to == b { first } else { to };
                self.op(FLOAT_GREATER | double(ty), if is_min { [mask, b, a] } else { [mask, a, b] });
                self.blend(to, [mask, a, b]);
            }
            Arith::Shr { .. } => {
                // `neg`
                self.op(0x6EA0_B800 | double(ty), [third, b]);
                self.op(arith_opcode(arith, ty), [to, a, third]);
            }
            Arith::MulHalves => {
                // `xtn` twice, and `umull`
                self.op(0x0EA1_2800, [second, a]);
                self.op(0x0EA1_2800, [third, b]);
                self.op(0x2EA0_C000, [to, second, third]);
            }
            _ => self.op(arith_opcode(arith, ty), [to, a, b]),
        }
        to
    }

    fn compare(&mut self, test: Test, to: u8, a: Operand, b: Operand) {
        let opcode = match (test.relation, test.ty.lane.is_float()) {
            (Relation::Equal, true) => 0x4E20_E400,
            (Relation::AtMost, _) => 0x6E20_E400,
            (_, true) => FLOAT_GREATER,
            (Relation::Less { signed }, _) => 0x4EA0_3400 | sign(signed),
            _ => 0x6EA0_8C00,
        };
        let registers = [to, self.register(b, 0), self.register(a, 1)];
        self.op(opcode | double(test.ty), registers);
    }

    /// `bit`, `bif` and `bsl` differ in which of the three they overwrite.
    fn blend(&mut self, to: u8, [mask, then, otherwise]: [u8; 3]) {
        if to == otherwise {
            self.op(0x6EA0_1C00, [to, then, mask]);
        } else if to == then {
            self.op(0x6EE0_1C00, [to, otherwise, mask]);
        } else {
            if to != mask {
                self.op(OR, [to, mask, mask]);
            }
            self.op(0x6E60_1C00, [to, then, otherwise]);
        }
    }

    /// A float that does not fit an integer becomes its nearest limit, and a NaN zero, as in Rust.
    fn convert(
        &mut self,
        ty: Ty,
        (from, signed, high): (Lane, bool, bool),
        to: u8,
        a: Operand,
        b: Option<Operand>,
    ) -> u8 {
        let ([first, second, third], a) = (SCRATCH[1], self.register(a, 1));
        let (to_float, to_integer) = (0x4E21_D800 | sign(signed), 0x4EA1_B800 | sign(signed));
        let Some(b) = b.map(|b| self.register(b, 2)) else {
            match (from, ty.lane) {
                // `fcvtl`
                (Lane::F32, Lane::F64) => self.op(0x0E61_7800 | (UPPER * u32::from(high)), [to, a]),
                (Lane::I32, Lane::I64) => self.widen(4, signed, high, [to, a]),
                (Lane::I32, Lane::F64) => {
                    self.widen(4, signed, high, [to, a]);
                    self.op(to_float | double(ty), [to, to]);
                }
                _ => self.op(double(ty) | if from.is_float() { to_integer } else { to_float }, [to, a]),
            }
            return to;
        };
        // `uzp1`, or `fcvtn`, `sqxtn` or `uqxtn` for each half.
        let (narrow, a, b) = match (from, ty.lane) {
            (Lane::I64, _) => {
                self.op(0x4E80_1800, [to, a, b]);
                return to;
            }
            (_, Lane::F32) => (0x0E61_6800, a, b),
            _ => {
                self.op(to_integer | 1 << 22, [second, a]);
                self.op(to_integer | 1 << 22, [third, b]);
                (0x0EA1_4800 | sign(signed), second, third)
            }
        };
        let to = if to == b { first } else { to };
        self.op(narrow, [to, a]);
        self.op(narrow | UPPER, [to, b]);
        to
    }
}
