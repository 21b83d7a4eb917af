//! Loads and stores.

use super::encode::{Rm, op};
use super::vector::float;
use super::{Class, Emitter, K7, Location, Operand, RAX, RDX, X86};
use crate::cpu::code::{Access, Form, Lane, Node, Op, Ty};

const RCX: u8 = 1;
const RSP: u8 = 4;

impl X86<'_> {
    /// May use both general scratch registers, or for a vector index `rax` and `scratch`.
    fn address(&mut self, access: Access, [base, index, ..]: [Option<Operand>; 4], scratch: u8) -> Rm {
        let base = self.register(base.expect("an access has a base"), RAX);
        let index = index.map(|index| {
            (self.register(index, if index.ty.is_scalar() { RDX } else { scratch }), access.scale)
        });
        Rm::Memory { base, index, offset: access.offset }
    }

    /// Loads into `to` if it can, and gives the register that has the value.
    pub fn read(&mut self, node: &Node, to: u8, operands: [Option<Operand>; 4]) -> u8 {
        let access = match node.op {
            Op::Gather(access) => return self.gather(node.ty, access, to, operands),
            Op::CompareSwap(access) => return self.compare_swap(access, operands),
            Op::Load(access) | Op::LoadSplat(access) => access,
            other => unreachable!("{other:?} is not a load"),
        };
        let (ty, address, size) = (node.ty, self.address(access, operands, 0), self.size(node.ty));
        let (is_short, bytes, signed) = (access.bytes < 4, u32::from(access.bytes), u32::from(access.signed));
        match operands[3] {
            _ if matches!(node.op, Op::LoadSplat(_)) => self.broadcast(ty, to, address),
            _ if self.class(ty) == Class::General => {
                self.legacy(
                    op(if is_short { 0x0F_B5 + bytes + 8 * signed } else { 0x8B }).wide(bytes == 8),
                    to,
                    address,
                );
            }
            _ if ty.is_scalar() => self.simd(float(0x10, ty).spanning(ty.lane.bytes()), to, 0, address),
            Some(mask) if !self.has_avx512() => {
                let mask = self.register(mask, self.scratch[1]);
                self.simd(op(0x66_0F_38_2C).sized(size), to, mask, address);
            }
            mask => {
                let opcode = if is_short {
                    op(0x66_0F_38_2F + 2 * bytes - 0x10 * signed)
                } else {
                    float(0x10, ty).spanning(size)
                };
                let mask = self.predicate(mask);
                self.simd(opcode.sized(size).masked(mask, true), to, 0, address);
            }
        }
        to
    }

    pub fn write(&mut self, node: &Node, operands: [Option<Operand>; 4]) {
        let (Op::Store(access) | Op::Stream(access) | Op::Scatter(access) | Op::Prefetch(access)) = node.op
        else {
            unreachable!("{:?} is not a store", node.op)
        };
        let (ty, size, [first, second]) = (node.ty, self.size(node.ty), self.scratch);
        let mut address = self.address(access, operands, second);
        let Some(value) = operands[2] else { return self.legacy(op(0x0F_18), 1, address) };
        if self.class(ty) == Class::General {
            if matches!(address, Rm::Memory { index: Some((RDX, _)), .. }) {
                self.legacy(op(0x8D).wide(true), RAX, address);
                address = Rm::Memory { base: RAX, index: None, offset: 0 };
            }
            let (value, spelling) =
                (self.register(value, RDX), [0x88, 0x66_89, 0x89, 0x89][access.bytes.ilog2() as usize]);
            return self.legacy(op(spelling).wide(access.bytes == 8), value, address);
        }
        let (value, bytes) = (self.register(value, first), u32::from(access.bytes));
        match (node.op, operands[3]) {
            _ if ty.is_scalar() => self.simd(float(0x11, ty).spanning(ty.lane.bytes()), value, 0, address),
            (Op::Stream(_), _) => {
                self.streams = true;
                self.simd(float(0x2B, ty).sized(size).spanning(size), value, 0, address);
            }
            (Op::Scatter(_), mask) => {
                self.copy_mask(K7, mask);
                self.simd(
                    op(0x66_0F_38_A2 + bytes / 8).wide(bytes == 8).sized(size).masked(K7, false),
                    value,
                    0,
                    address,
                );
            }
            (_, mask) if self.has_avx512() => {
                let opcode =
                    if bytes < 4 { op(0xF3_0F_38_2F + 2 * bytes) } else { float(0x11, ty).spanning(size) };
                let mask = self.predicate(mask);
                self.simd(opcode.sized(size).masked(mask, false), value, 0, address);
            }
            (_, Some(mask)) => {
                let mask = self.register(mask, second);
                self.simd(op(0x66_0F_38_2E).sized(size), value, mask, address);
            }
            _ if bytes >= 4 => self.simd(float(0x11, ty).sized(size), value, 0, address),
            _ => {
                // Each half packs its lanes' low bytes at its start, and then the two starts are joined.
                let picks = (0..32).map(|n| (n % 16 / access.bytes * 4 + n % access.bytes) % 16).collect();
                let picks = Rm::Pool(self.assembly.pool(picks));
                self.simd(op(0x66_0F_38_00).sized(size), first, value, picks);
                self.simd(op(0x66_0F_3A_19).sized(size).with(1), first, 0, Rm::Register(second));
                self.simd(
                    op(if bytes == 1 { 0x66_0F_62 } else { 0x66_0F_6C }),
                    first,
                    first,
                    Rm::Register(second),
                );
                self.simd(op(if bytes == 1 { 0x66_0F_D6 } else { 0x0F_11 }), first, 0, address);
            }
        }
    }

    /// A gather or a scatter clears its mask, so it gets a copy.
    fn copy_mask(&mut self, to: u8, mask: Option<Operand>) {
        let all =
            Operand { ty: Ty { lane: Lane::I32, form: Form::Mask }, at: Location::Const(u32::MAX.into()) };
        self.copy(Location::Register(to), mask.unwrap_or(all));
    }

    fn gather(&mut self, ty: Ty, access: Access, to: u8, operands: [Option<Operand>; 4]) -> u8 {
        let ([first, second], size, is_wide) = (self.scratch, self.size(ty), ty.lane.is_wide());
        let opcode = op(0x66_0F_38_92 + u32::from(is_wide)).wide(is_wide).sized(size);
        let index = operands[1].expect("a gather has an index").at;
        let to = if index == Location::Register(to) { first } else { to };
        let (mask, is_crowded) =
            (if self.has_avx512() { K7 } else { second }, !matches!(index, Location::Register(_)));
        // With AVX2 the result, the mask and the index may need three scratch registers. The stack lends the third.
        let borrows = is_crowded && to == first && !self.has_avx512();
        let top = Rm::Memory { base: RSP, index: None, offset: -32 };
        self.copy_mask(mask, operands[3]);
        if borrows {
            self.legacy(op(0x8D).wide(true), RSP, top);
            self.simd(op(0x0F_11).sized(size), 0, 0, Rm::Memory { base: RSP, index: None, offset: 0 });
        }
        let address = self.address(
            access,
            operands,
            if borrows {
                0
            } else if to == first {
                second
            } else {
                first
            },
        );
        self.clear(to);
        match self.has_avx512() {
            true => self.simd(opcode.masked(mask, false), to, 0, address),
            false => self.simd(opcode, to, mask, address),
        }
        if borrows {
            self.simd(op(0x0F_10).sized(size), 0, 0, Rm::Memory { base: RSP, index: None, offset: 0 });
            self.legacy(op(0x8D).wide(true), RSP, Rm::Memory { base: RSP, index: None, offset: 32 });
        }
        to
    }

    fn compare_swap(&mut self, access: Access, operands: [Option<Operand>; 4]) -> u8 {
        let [_, _, Some(new), Some(old)] = operands else { unreachable!("a swap has two values") };
        let address = self.address(access, operands, 0);
        self.legacy(op(0x8D).wide(true), RDX, address);
        self.copy(Location::Register(RAX), old);
        self.push(RCX, false);
        self.copy(Location::Register(RCX), new);
        // `lock cmpxchg`
        self.raw(&[0xF0]);
        let spelling = [0x0F_B0, 0x66_0F_B1, 0x0F_B1, 0x0F_B1][access.bytes.ilog2() as usize];
        self.legacy(
            op(spelling).wide(access.bytes == 8),
            RCX,
            Rm::Memory { base: RDX, index: None, offset: 0 },
        );
        self.push(RCX, true);
        RAX
    }
}
