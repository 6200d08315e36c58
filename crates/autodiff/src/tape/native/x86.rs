//! The encodings of the few x86-64 instructions that a kernel needs.
//!
//! A kernel is a function of the System V convention: `rdi` points to the arrays' slots, `rsi` to the table, `rdx`
//! is the row, and `rcx` the last row at which a pass may start. It returns the row that it stopped at.

use crate::tape::kernel::{Aligned, Slot};

/// An instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isa {
    Avx2,
    Avx512,
}

impl Isa {
    /// The rows in a vector register.
    pub fn lanes(self) -> usize {
        if self == Self::Avx512 { 8 } else { 4 }
    }

    /// The registers that can hold values. AVX2 keeps its last for masks.
    pub fn registers(self) -> u8 {
        if self == Self::Avx512 { 32 } else { MASK_REGISTER }
    }
}

const MASK_REGISTER: u8 = 15;
/// `k1`, which holds masks under AVX-512.
const K1: u8 = 1;

/// The registers that hold the addresses of the first arrays: `r8` to `r15`. The others pass through `rax`.
const ADDRESS_REGISTERS: usize = 8;

/// An instruction with the prefix `66`, by its map (1 is `0F`, 2 is `0F 38`, 3 is `0F 3A`) and its opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Opcode(u8, u8);

impl Opcode {
    pub const SQRT: Self = Self(1, 0x51);
    pub const AND: Self = Self(1, 0x54);
    pub const OR: Self = Self(1, 0x56);
    pub const XOR: Self = Self(1, 0x57);
    pub const ADD: Self = Self(1, 0x58);
    pub const MUL: Self = Self(1, 0x59);
    pub const SUB: Self = Self(1, 0x5c);
    pub const DIV: Self = Self(1, 0x5e);
    /// The first operand if it is less, and else the second. So too for `MAX`.
    pub const MIN: Self = Self(1, 0x5d);
    pub const MAX: Self = Self(1, 0x5f);
    pub const ADD_BITS: Self = Self(1, 0xd4);
    pub const SUB_BITS: Self = Self(1, 0xfb);
    /// `a * 2^b`. Only AVX-512 has it.
    pub const SCALEF: Self = Self(2, 0x2c);
    /// Replaces `a` by what the table `b` lists for its class of number. Only AVX-512 has it.
    pub const FIX_UP: Self = Self(3, 0x54);
    const LOAD: Self = Self(1, 0x10);
    const STORE: Self = Self(1, 0x11);
    const SHIFT: Self = Self(1, 0x73);
    const COMPARE: Self = Self(1, 0xc2);
    const TEST: Self = Self(2, 0x0f);
    const BLEND_BY_MASK: Self = Self(2, 0x65);
    const ROUND: Self = Self(3, 0x09);
    const BLEND_BY_VECTOR: Self = Self(3, 0x4b);

    pub fn commutes(self) -> bool {
        matches!(self, Self::AND | Self::OR | Self::XOR | Self::ADD | Self::MUL | Self::ADD_BITS)
    }

    /// The fused multiply-add, or multiply-subtract, of this form.
    pub fn fused(form: Fused, subtracts: bool) -> Self {
        Self(2, form as u8 + 2 * u8::from(subtracts))
    }
}

/// Which of the target `t`, the register `r` and the operand `m` are multiplied.
#[derive(Clone, Copy)]
pub enum Fused {
    /// `t * m + r`.
    TargetByOperand = 0x98,
    /// `t * r + m`.
    TargetByRegister = 0xa8,
    /// `r * m + t`.
    RegisterByOperand = 0xb8,
}

/// A comparison. Those with `Not` hold where an operand is NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Predicate {
    Equal = 0x00,
    Unordered = 0x03,
    NotEqual = 0x04,
    Less = 0x11,
    LessEqual = 0x12,
    NotLess = 0x15,
    NotLessEqual = 0x16,
    NotGreaterEqual = 0x19,
    NotGreater = 0x1a,
    Greater = 0x1e,
}

/// A vector register, or a vector in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Register(u8),
    /// The table's entry with this number.
    Table(usize),
    /// An array by the number of its slot, at so many rows past the current one.
    Rows(usize, usize),
    /// The one vector of a uniform input.
    Uniform(usize),
}

pub struct Assembler {
    pub isa: Isa,
    arrays: usize,
    bytes: Vec<u8>,
    /// The ends of the jumps to the exit, whose distances are not known yet.
    exits: Vec<usize>,
}

impl Assembler {
    /// Starts a function of this many arrays.
    pub fn new(isa: Isa, arrays: usize) -> Self {
        // `endbr64`, for systems that check the targets of indirect calls.
        let mut code = Self { isa, arrays, bytes: vec![0xf3, 0x0f, 0x1e, 0xfa], exits: Vec::new() };
        code.saved_registers().for_each(|register| code.bytes.extend([0x41, 0x50 | register])); // push
        for slot in 0..arrays.min(ADDRESS_REGISTERS) {
            code.bytes.extend([0x4c, 0x8b, 0x87 | (slot as u8) << 3]); // mov r8 + slot, [rdi + …]
            code.address_of(slot);
        }
        code
    }

    /// Those of `r12` to `r15` that are used, which belong to the caller. They are counted from `r8`.
    fn saved_registers(&self) -> std::ops::Range<u8> {
        4..self.arrays.min(ADDRESS_REGISTERS) as u8
    }

    fn address_of(&mut self, slot: usize) {
        debug_assert!(slot < self.arrays);
        self.number((slot * size_of::<Slot>() + std::mem::offset_of!(Slot, start)) as isize);
    }

    /// `target = opcode(first, second)`. An instruction of one operand takes 0 for `first`.
    pub fn apply(&mut self, opcode: Opcode, target: u8, first: u8, second: Operand) {
        self.encode(opcode, target, first, second, 0);
        self.bytes.extend((opcode == Opcode::FIX_UP).then_some(0));
    }

    pub fn load(&mut self, target: u8, source: Operand) {
        self.apply(Opcode::LOAD, target, 0, source);
    }

    pub fn store(&mut self, target: Operand, source: u8) {
        self.apply(Opcode::STORE, source, 0, target);
    }

    pub fn floor(&mut self, target: u8, source: Operand) {
        self.apply(Opcode::ROUND, target, 0, source);
        self.bytes.push(0x09);
    }

    pub fn shift(&mut self, target: u8, source: u8, left: bool, bits: u8) {
        self.apply(Opcode::SHIFT, if left { 6 } else { 2 }, target, Operand::Register(source));
        self.bytes.push(bits);
    }

    /// Sets the mask.
    pub fn compare(&mut self, predicate: Predicate, first: u8, second: Operand) {
        self.apply(Opcode::COMPARE, if self.isa == Isa::Avx512 { K1 } else { MASK_REGISTER }, first, second);
        self.bytes.push(predicate as u8);
    }

    /// `then` where the mask is set, else `otherwise`.
    pub fn blend(&mut self, target: u8, then: Operand, otherwise: u8) {
        if self.isa == Isa::Avx512 {
            return self.encode(Opcode::BLEND_BY_MASK, target, otherwise, then, K1);
        }
        self.apply(Opcode::BLEND_BY_VECTOR, target, otherwise, then);
        self.bytes.push(MASK_REGISTER << 4);
    }

    /// `source` where the mask is set, else 0.
    pub fn keep_masked(&mut self, target: u8, source: u8) {
        const ZEROING: u8 = 0x80;
        match self.isa {
            Isa::Avx512 => self.encode(Opcode::LOAD, target, 0, Operand::Register(source), K1 | ZEROING),
            Isa::Avx2 => self.apply(Opcode::AND, target, source, Operand::Register(MASK_REGISTER)),
        }
    }

    /// Returns the current row if the mask is set in any lane.
    pub fn exit_if_any(&mut self) {
        match self.isa {
            Isa::Avx512 => self.bytes.extend([0xc5, 0xf9, 0x98, 0xc9]), // kortestb k1, k1
            Isa::Avx2 => self.apply(Opcode::TEST, MASK_REGISTER, 0, Operand::Register(MASK_REGISTER)),
        }
        self.bytes.extend([0x0f, 0x85, 0, 0, 0, 0]); // jnz exit
        self.exits.push(self.bytes.len());
    }

    /// The start of the loop, on a cache line of its own.
    pub fn start_loop(&mut self) -> usize {
        self.bytes.resize(self.bytes.len().next_multiple_of(64), 0x90); // nop
        self.bytes.len()
    }

    /// Ends the loop, which takes `rows` in each pass, and the function.
    pub fn finish(mut self, start: usize, rows: u8) -> Vec<u8> {
        self.bytes.extend([0x48, 0x83, 0xc2, rows]); // add rdx, rows
        self.bytes.extend([0x48, 0x39, 0xca, 0x0f, 0x86]); // cmp rdx, rcx; jbe start
        self.number(start as isize - (self.bytes.len() + 4) as isize);
        for &end in &self.exits {
            let distance = (self.bytes.len() - end) as i32;
            self.bytes[end - 4..end].copy_from_slice(&distance.to_le_bytes());
        }
        self.saved_registers().rev().for_each(|register| self.bytes.extend([0x41, 0x58 | register])); // pop
        self.bytes.extend([0x48, 0x89, 0xd0, 0xc5, 0xf8, 0x77, 0xc3]); // mov rax, rdx; vzeroupper; ret
        self.bytes
    }

    fn number(&mut self, number: isize) {
        self.bytes.extend(i32::try_from(number).expect("a kernel is small").to_le_bytes());
    }

    /// One vector instruction, with an EVEX or a VEX prefix. Both store the high bits of registers inverted.
    fn encode(&mut self, opcode: Opcode, target: u8, first: u8, second: Operand, masking: u8) {
        // The register that holds the last operand, or its address.
        let last = match second {
            Operand::Register(register) => register,
            Operand::Table(_) => 0,
            Operand::Rows(slot, _) | Operand::Uniform(slot) if slot < ADDRESS_REGISTERS => 8 + slot as u8,
            Operand::Rows(slot, _) | Operand::Uniform(slot) => {
                self.bytes.extend([0x48, 0x8b, 0x87]); // mov rax, [rdi + …]
                self.address_of(slot);
                0
            }
        };
        let inverse = |register: u8, bit: u8| !register >> bit & 1;
        let extensions = inverse(target, 3) << 7 | inverse(last, 4) << 6 | inverse(last, 3) << 5 | opcode.0;
        let narrow = matches!(opcode, Opcode::TEST | Opcode::BLEND_BY_VECTOR);
        let source = u8::from(!narrow) << 7 | (!first & 15) << 3 | 0b101;
        match self.isa {
            Isa::Avx512 => {
                let length = 0b0100_0000 | inverse(first, 4) << 3;
                self.bytes.extend([0x62, extensions | inverse(target, 4) << 4, source, length | masking]);
            }
            Isa::Avx2 => self.bytes.extend([0xc4, extensions, source]),
        }
        let target = (target & 7) << 3;
        match second {
            Operand::Register(_) => self.bytes.extend([opcode.1, 0xc0 | target | last & 7]),
            Operand::Uniform(_) => self.bytes.extend([opcode.1, 0x44 | target, 0x20 | last & 7, 0]), // [address]
            Operand::Table(entry) => {
                self.bytes.extend([opcode.1, 0x86 | target]); // [rsi + …]
                self.number((entry * size_of::<Aligned>()) as isize);
            }
            Operand::Rows(_, ahead) => {
                self.bytes.extend([opcode.1, 0x84 | target, 0xd0 | last & 7]); // [address + 8 rdx + …]
                self.number((ahead * size_of::<f64>()) as isize);
            }
        }
    }
}
