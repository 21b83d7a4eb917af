//! Loads and stores. None has a mask or a vector of indices.

use super::scalar::{ADD, COMPARE, NOT_EQUAL};
use super::{ADD_IMMEDIATE, Arm, BRANCH_IF, Class, FAR, Operand, SCRATCH, ZERO, class};
use crate::cpu::code::{Access, Node, Op, Ty};

/// A load or a store of one register.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub bytes: u8,
    pub is_general: bool,
    pub is_load: bool,
    /// Whether a general register takes the sign of fewer than four bytes.
    pub signed: bool,
}

impl Transfer {
    fn of(ty: Ty, access: Access, is_load: bool) -> Transfer {
        let (is_general, lanes) =
            (class(ty) == Class::General, if ty.is_scalar() { 1 } else { 16 / ty.lane.bytes() });
        let signed = is_general && is_load && access.signed;
        Transfer { bytes: access.bytes * lanes as u8, is_general, is_load, signed }
    }

    fn opcode(self) -> u32 {
        let kind = u32::from(self.is_load) | u32::from(self.signed || self.bytes == 16) << 1;
        0x3800_0000 | (self.bytes.ilog2() & 3) << 30 | u32::from(!self.is_general) << 26 | kind << 22
    }
}

/// The form of a transfer whose offset is in a register.
const INDEXED: u32 = 0x0020_6800;

impl Arm<'_> {
    /// To or from the memory at `base + offset`.
    pub fn transfer(&mut self, transfer: Transfer, register: u8, base: u8, offset: i32) {
        self.offset_by(transfer.opcode(), transfer.bytes.into(), [register, base], offset);
    }

    fn offset_by(&mut self, opcode: u32, bytes: i32, [register, base]: [u8; 2], offset: i32) {
        if offset % bytes == 0 && (0..4096).contains(&(offset / bytes)) {
            self.op(opcode | 1 << 24 | ((offset / bytes) as u32) << 10, [register, base]);
        } else if (-256..256).contains(&offset) {
            self.op(opcode | (offset as u32 & 0x1FF) << 12, [register, base]);
        } else {
            self.load_immediate(FAR, i64::from(offset) as u64);
            self.op(opcode | INDEXED, [register, base, FAR]);
        }
    }

    /// A register with all of an address but its offset.
    fn base(&mut self, access: Access, [base, index, ..]: [Option<Operand>; 4]) -> u8 {
        let base = self.register(base.expect("an access has a base"), 0);
        let Some(index) = index.map(|index| self.register(index, 1)) else { return base };
        self.op(1 << 31 | ADD | access.scale.ilog2() << 10, [SCRATCH[0][0], base, index]);
        SCRATCH[0][0]
    }

    fn access(&mut self, transfer: Transfer, register: u8, access: Access, operands: [Option<Operand>; 4]) {
        if let [Some(base), Some(index), ..] = operands
            && access.offset == 0
            && [1, transfer.bytes].contains(&access.scale)
        {
            let registers = [register, self.register(base, 0), self.register(index, 1)];
            return self.op(transfer.opcode() | INDEXED | u32::from(access.scale > 1) << 12, registers);
        }
        let base = self.base(access, operands);
        self.transfer(transfer, register, base, access.offset);
    }

    pub fn read(&mut self, node: &Node, access: Access, to: u8, operands: [Option<Operand>; 4]) -> u8 {
        let mut transfer = Transfer::of(node.ty, access, true);
        if let Op::LoadSplat(_) = node.op {
            transfer.bytes = access.bytes;
            self.access(transfer, to, access, operands);
            self.splat(node.ty, Class::Vector, [to, to]);
            return to;
        }
        self.access(transfer, to, access, operands);
        for bytes in [1, 2].into_iter().filter(|&bytes| !node.ty.is_scalar() && bytes >= access.bytes) {
            self.widen(bytes, access.signed, false, [to, to]);
        }
        to
    }

    pub fn write(&mut self, ty: Ty, access: Access, operands: [Option<Operand>; 4]) {
        let mut value = self.register(operands[2].expect("a store has a value"), 2);
        for bytes in [2u8, 1].into_iter().filter(|&bytes| !ty.is_scalar() && bytes >= access.bytes) {
            // `xtn`
            self.op(0x0E21_2800 | bytes.ilog2() << 22, [SCRATCH[1][2], value]);
            value = SCRATCH[1][2];
        }
        self.access(Transfer::of(ty, access, false), value, access, operands);
    }

    pub fn prefetch(&mut self, access: Access, operands: [Option<Operand>; 4]) {
        let base = self.base(access, operands);
        // `prfm pldl1keep`
        self.offset_by(0xF880_0000, 8, [0, base], access.offset);
    }

    pub fn compare_swap(&mut self, access: Access, operands: [Option<Operand>; 4]) -> u8 {
        let [_, _, Some(new), Some(old)] = operands else { unreachable!("a swap has two values") };
        let (address, base, size) = (SCRATCH[0][0], self.base(access, operands), access.bytes.ilog2() << 30);
        self.load_immediate(FAR, i64::from(access.offset) as u64);
        self.op(1 << 31 | ADD, [address, base, FAR]);
        let (new, old) = (self.register(new, 1), self.register(old, 2));
        // `ldxr`, and then if that is the old value `stxr`, over again until no other core has come between them.
        self.op(0x085F_7C00 | size, [FAR, address]);
        self.op(COMPARE | u32::from(access.bytes == 8) << 31, [ZERO, FAR, old]);
        self.word(BRANCH_IF | 4 << 5 | NOT_EQUAL);
        self.op(0x0800_7C00 | size, [new, address, FAR]);
        self.op(0x3500_0000 | (-4i32 as u32 & 0x7_FFFF) << 5, [FAR]);
        self.op(ADD_IMMEDIATE, [FAR, old]);
        self.op(ADD_IMMEDIATE, [address, FAR]);
        address
    }
}
