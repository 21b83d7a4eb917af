//! The three encodings of x86-64: legacy, VEX and EVEX, as Intel's manual gives them in volume 2, chapter 2.

use super::X86;
use crate::cpu::Isa;

/// What the ModRM byte names besides a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rm {
    Register(u8),
    /// The index, with its scale, is a vector register in a gather or a scatter.
    Memory {
        base: u8,
        index: Option<(u8, u8)>,
        offset: i32,
    },
    /// At this offset in the pool.
    Pool(usize),
}

/// An instruction without its operands.
#[derive(Clone, Copy)]
pub struct Opcode {
    /// None, 66, F3 or F2.
    prefix: u8,
    /// None, 0F, 0F 38 or 0F 3A.
    map: u8,
    byte: u8,
    is_wide: bool,
    /// The bytes of its vector registers.
    size: usize,
    /// The bytes of its memory operand, in which EVEX counts a short offset. With zero it uses none.
    span: usize,
    /// The mask register, if not 0, and whether other lanes become zero.
    mask: (u8, bool),
    immediate: Option<u8>,
}

/// From the manual's spelling, as one number: `0x66_0F_38_40`, `0xF3_0F_B8`, `0x8B`.
pub const fn op(spelling: u32) -> Opcode {
    let (rest, byte) = (spelling >> 8, spelling as u8);
    let (map, prefix) = match (rest & 0xffff, rest & 0xff) {
        (0x0F38, _) => (2, rest >> 16),
        (0x0F3A, _) => (3, rest >> 16),
        (_, 0x0F) => (1, rest >> 8),
        _ => (0, rest),
    };
    let prefix = match prefix {
        0x66 => 1,
        0xF3 => 2,
        0xF2 => 3,
        _ => 0,
    };
    Opcode { prefix, map, byte, is_wide: false, size: 16, span: 0, mask: (0, false), immediate: None }
}

impl Opcode {
    pub fn wide(self, is_wide: bool) -> Self {
        Opcode { is_wide, ..self }
    }

    pub fn sized(self, size: usize) -> Self {
        Opcode { size, ..self }
    }

    pub fn spanning(self, span: usize) -> Self {
        Opcode { span, ..self }
    }

    pub fn masked(self, mask: u8, zeroes: bool) -> Self {
        Opcode { mask: (mask, zeroes && mask != 0), ..self }
    }

    pub fn with(self, immediate: u8) -> Self {
        Opcode { immediate: Some(immediate), ..self }
    }
}

/// The bits that extend `rm`'s registers: X and B, and an index's fifth bit.
fn extensions(rm: Rm) -> (u8, u8, u8) {
    match rm {
        Rm::Register(register) => (register >> 4, register >> 3 & 1, 0),
        Rm::Memory { base, index, .. } => {
            index.map_or((0, base >> 3, 0), |(index, _)| (index >> 3 & 1, base >> 3, index >> 4))
        }
        Rm::Pool(_) => (0, 0, 0),
    }
}

impl X86<'_> {
    pub fn raw(&mut self, bytes: &[u8]) {
        self.assembly.bytes.extend(bytes);
    }

    pub fn legacy(&mut self, opcode: Opcode, register: u8, rm: Rm) {
        self.legacy_with(opcode, register, rm, opcode.immediate.as_slice());
    }

    pub fn legacy_with(&mut self, opcode: Opcode, register: u8, rm: Rm, immediate: &[u8]) {
        let (x, b, _) = extensions(rm);
        let rex = u8::from(opcode.is_wide) << 3 | register >> 3 << 2 | x << 1 | b;
        self.raw([&[][..], &[0x66], &[0xF3], &[0xF2]][usize::from(opcode.prefix)]);
        // Without a REX, the low bytes of registers 4 to 7 cannot be named.
        if rex != 0 || matches!(opcode.byte, 0x88 | 0xB0) {
            self.raw(&[0x40 | rex]);
        }
        self.raw(&[0x0F][..usize::from(opcode.map)]);
        self.tail(opcode.byte, register, rm, 1, immediate);
    }

    /// `source` is the second operand, or 0 if there is none.
    pub fn vex(&mut self, opcode: Opcode, register: u8, source: u8, rm: Rm) {
        let ((x, b, _), r) = (extensions(rm), register >> 3);
        let last = (!source & 15) << 3 | u8::from(opcode.size == 32) << 2 | opcode.prefix;
        match (x | b, opcode.map, opcode.is_wide) {
            (0, 1, false) => self.raw(&[0xC5, (r ^ 1) << 7 | last]),
            _ => self.raw(&[
                0xC4,
                !(r << 2 | x << 1 | b) << 5 | opcode.map,
                u8::from(opcode.is_wide) << 7 | last,
            ]),
        }
        self.tail(opcode.byte, register, rm, 1, opcode.immediate.as_slice());
    }

    /// A vector instruction, in the encoding of the instruction set.
    pub fn simd(&mut self, opcode: Opcode, register: u8, source: u8, rm: Rm) {
        if self.assembly.isa == Isa::Avx2 {
            return self.vex(opcode, register, source, rm);
        }
        let ((x, b, index), (mask, zeroes)) = (extensions(rm), opcode.mask);
        let first = !((register >> 3 & 1) << 3 | x << 2 | b << 1 | register >> 4) << 4 | opcode.map;
        let second = u8::from(opcode.is_wide) << 7 | (!source & 15) << 3 | 4 | opcode.prefix;
        let third =
            u8::from(zeroes) << 7 | ((opcode.size / 32) as u8) << 5 | ((source >> 4 | index) ^ 1) << 3 | mask;
        self.raw(&[0x62, first, second, third]);
        self.tail(opcode.byte, register, rm, opcode.span as i32, opcode.immediate.as_slice());
    }

    /// All from the opcode's last byte on. A short offset counts in `unit` bytes.
    fn tail(&mut self, byte: u8, register: u8, rm: Rm, unit: i32, immediate: &[u8]) {
        let modrm = |mode: u8, rm: u8| [byte, mode << 6 | (register & 7) << 3 | rm & 7];
        match rm {
            Rm::Register(rm) => self.raw(&modrm(3, rm)),
            Rm::Pool(offset) => {
                self.raw(&modrm(0, 5));
                self.assembly.references.push((self.assembly.bytes.len(), offset));
                // The distance counts from the end of the instruction.
                self.raw(&(-(immediate.len() as i32)).to_le_bytes());
            }
            Rm::Memory { base, index, offset } => {
                let short = offset
                    .checked_div(unit)
                    .filter(|short| short * unit == offset)
                    .and_then(|short| i8::try_from(short).ok());
                let mode = if offset == 0 && base & 7 != 5 { 0 } else { 2 - u8::from(short.is_some()) };
                match index.or((base & 7 == 4).then_some((4, 1))) {
                    Some((index, scale)) => {
                        self.raw(&modrm(mode, 4));
                        self.raw(&[(scale.ilog2() as u8) << 6 | (index & 7) << 3 | base & 7]);
                    }
                    None => self.raw(&modrm(mode, base)),
                }
                self.raw(&short.map_or(offset, i32::from).to_le_bytes()[..[0, 1, 4][usize::from(mode)]]);
            }
        }
        self.raw(immediate);
    }
}
