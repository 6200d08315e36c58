//! The few x86-64 instructions that a kernel needs, which iced-x86 encodes.
//!
//! A kernel is a function of the System V convention: `rdi` points to the arrays' slots, `rsi` to the table, `rdx`
//! is the row, and `rcx` the last row at which a pass may start. It returns the row that it stopped at.

use iced_x86::Code::{self, *};
use iced_x86::Register::{self, K1, R8, RAX, RCX, RDI, RDX, RSI, YMM0, ZMM0};
use iced_x86::{Encoder, IcedError, Instruction, MemoryOperand};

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

/// Holds masks under AVX2, as `k1` does under AVX-512.
const MASK_REGISTER: u8 = 15;

/// The registers that hold the addresses of the first arrays: `r8` to `r15`. The others pass through `rax`.
const ADDRESS_REGISTERS: usize = 8;
const CACHE_LINE: usize = 64;
/// The rounding control for `floor`: downwards, with no exception for an inexact result.
const ROUND_DOWN: u32 = 0b1001;

/// An operation on vectors, as an instruction of AVX2 and of AVX-512.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Opcode(Code, Code);

impl Opcode {
    pub const AND: Self = Self(VEX_Vandpd_ymm_ymm_ymmm256, EVEX_Vandpd_zmm_k1z_zmm_zmmm512b64);
    pub const OR: Self = Self(VEX_Vorpd_ymm_ymm_ymmm256, EVEX_Vorpd_zmm_k1z_zmm_zmmm512b64);
    pub const XOR: Self = Self(VEX_Vxorpd_ymm_ymm_ymmm256, EVEX_Vxorpd_zmm_k1z_zmm_zmmm512b64);
    pub const ADD: Self = Self(VEX_Vaddpd_ymm_ymm_ymmm256, EVEX_Vaddpd_zmm_k1z_zmm_zmmm512b64_er);
    pub const MUL: Self = Self(VEX_Vmulpd_ymm_ymm_ymmm256, EVEX_Vmulpd_zmm_k1z_zmm_zmmm512b64_er);
    pub const SUB: Self = Self(VEX_Vsubpd_ymm_ymm_ymmm256, EVEX_Vsubpd_zmm_k1z_zmm_zmmm512b64_er);
    pub const DIV: Self = Self(VEX_Vdivpd_ymm_ymm_ymmm256, EVEX_Vdivpd_zmm_k1z_zmm_zmmm512b64_er);
    /// The first operand if it is less, and else the second. So too for `MAX`.
    pub const MIN: Self = Self(VEX_Vminpd_ymm_ymm_ymmm256, EVEX_Vminpd_zmm_k1z_zmm_zmmm512b64_sae);
    pub const MAX: Self = Self(VEX_Vmaxpd_ymm_ymm_ymmm256, EVEX_Vmaxpd_zmm_k1z_zmm_zmmm512b64_sae);
    pub const ADD_BITS: Self = Self(VEX_Vpaddq_ymm_ymm_ymmm256, EVEX_Vpaddq_zmm_k1z_zmm_zmmm512b64);
    pub const SUB_BITS: Self = Self(VEX_Vpsubq_ymm_ymm_ymmm256, EVEX_Vpsubq_zmm_k1z_zmm_zmmm512b64);
    /// `a * 2^b`. Only AVX-512 has it.
    pub const SCALEF: Self = Self(INVALID, EVEX_Vscalefpd_zmm_k1z_zmm_zmmm512b64_er);
    /// Replaces `a` by what the table `b` lists for its class of number. Only AVX-512 has it.
    pub const FIX_UP: Self = Self(INVALID, EVEX_Vfixupimmpd_zmm_k1z_zmm_zmmm512b64_imm8_sae);
    const SQRT: Self = Self(VEX_Vsqrtpd_ymm_ymmm256, EVEX_Vsqrtpd_zmm_k1z_zmmm512b64_er);
    const ROUND: Self = Self(VEX_Vroundpd_ymm_ymmm256_imm8, EVEX_Vrndscalepd_zmm_k1z_zmmm512b64_imm8_sae);
    const LOAD: Self = Self(VEX_Vmovupd_ymm_ymmm256, EVEX_Vmovupd_zmm_k1z_zmmm512);
    const STORE: Self = Self(VEX_Vmovupd_ymmm256_ymm, EVEX_Vmovupd_zmmm512_k1z_zmm);
    const SHIFT_LEFT: Self = Self(VEX_Vpsllq_ymm_ymm_imm8, EVEX_Vpsllq_zmm_k1z_zmmm512b64_imm8);
    const SHIFT_RIGHT: Self = Self(VEX_Vpsrlq_ymm_ymm_imm8, EVEX_Vpsrlq_zmm_k1z_zmmm512b64_imm8);
    const COMPARE: Self = Self(VEX_Vcmppd_ymm_ymm_ymmm256_imm8, EVEX_Vcmppd_kr_k1_zmm_zmmm512b64_imm8_sae);
    const BLEND: Self = Self(VEX_Vblendvpd_ymm_ymm_ymmm256_ymm, EVEX_Vblendmpd_zmm_k1z_zmm_zmmm512b64);
    const TEST_MASK: Self = Self(VEX_Vtestpd_ymm_ymmm256, VEX_Kortestb_kr_kr);

    pub fn commutes(self) -> bool {
        matches!(self, Self::AND | Self::OR | Self::XOR | Self::ADD | Self::MUL | Self::ADD_BITS)
    }

    /// The fused multiply-add, or multiply-subtract, of this form.
    pub fn fused(form: Fused, subtracts: bool) -> Self {
        match (form, subtracts) {
            (Fused::TargetByOperand, false) => {
                Self(VEX_Vfmadd132pd_ymm_ymm_ymmm256, EVEX_Vfmadd132pd_zmm_k1z_zmm_zmmm512b64_er)
            }
            (Fused::TargetByOperand, true) => {
                Self(VEX_Vfmsub132pd_ymm_ymm_ymmm256, EVEX_Vfmsub132pd_zmm_k1z_zmm_zmmm512b64_er)
            }
            (Fused::TargetByRegister, false) => {
                Self(VEX_Vfmadd213pd_ymm_ymm_ymmm256, EVEX_Vfmadd213pd_zmm_k1z_zmm_zmmm512b64_er)
            }
            (Fused::TargetByRegister, true) => {
                Self(VEX_Vfmsub213pd_ymm_ymm_ymmm256, EVEX_Vfmsub213pd_zmm_k1z_zmm_zmmm512b64_er)
            }
            (Fused::RegisterByOperand, false) => {
                Self(VEX_Vfmadd231pd_ymm_ymm_ymmm256, EVEX_Vfmadd231pd_zmm_k1z_zmm_zmmm512b64_er)
            }
            (Fused::RegisterByOperand, true) => {
                Self(VEX_Vfmsub231pd_ymm_ymm_ymmm256, EVEX_Vfmsub231pd_zmm_k1z_zmm_zmmm512b64_er)
            }
        }
    }
}

/// Which of the target `t`, the register `r` and the operand `m` are multiplied.
#[derive(Clone, Copy)]
pub enum Fused {
    /// `t * m + r`.
    TargetByOperand,
    /// `t * r + m`.
    TargetByRegister,
    /// `r * m + t`.
    RegisterByOperand,
}

/// A comparison, by the immediate operand that asks `vcmppd` for it. Those with `Not` hold where an operand is NaN.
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

/// Evaluates `$instruction` with `$name` as the operand's register or as its place in memory, which differ in type.
macro_rules! with_operand {
    ($assembler:ident, $operand:expr, |$name:ident| $instruction:expr) => {
        match $operand {
            Operand::Register(number) => {
                let $name = $assembler.vector(number);
                $instruction
            }
            operand => {
                let $name = $assembler.memory(operand);
                $instruction
            }
        }
    };
}

pub struct Assembler {
    pub isa: Isa,
    arrays: usize,
    encoder: Encoder,
    /// The bytes so far, which is also the address of the next instruction.
    len: usize,
    /// The addresses of the jumps to the exit, whose own is not known yet.
    exits: Vec<usize>,
}

impl Assembler {
    /// Starts a function of this many arrays.
    pub fn new(isa: Isa, arrays: usize) -> Self {
        let mut code = Self { isa, arrays, encoder: Encoder::new(64), len: 0, exits: Vec::new() };
        // For systems that check the targets of indirect calls.
        code.emit(Ok(Instruction::with(Endbr64)));
        code.saved_registers().for_each(|register| code.emit(Instruction::with1(Push_r64, register)));
        (0..arrays.min(ADDRESS_REGISTERS)).for_each(|slot| code.load_address(R8 + slot as u32, slot));
        code
    }

    /// `target = opcode(first, second)`.
    pub fn apply(&mut self, opcode: Opcode, target: u8, first: u8, second: Operand) {
        let (code, target, first) = (self.code(opcode), self.vector(target), self.vector(first));
        let instruction = with_operand!(self, second, |second| match opcode {
            // The 0 asks for no exceptions.
            Opcode::FIX_UP => Instruction::with4(code, target, first, second, 0),
            _ => Instruction::with3(code, target, first, second),
        });
        self.emit(instruction);
    }

    pub fn load(&mut self, target: u8, source: Operand) {
        let (code, target) = (self.code(Opcode::LOAD), self.vector(target));
        let instruction = with_operand!(self, source, |source| Instruction::with2(code, target, source));
        self.emit(instruction);
    }

    pub fn store(&mut self, target: Operand, source: u8) {
        let target = self.memory(target);
        self.emit(Instruction::with2(self.code(Opcode::STORE), target, self.vector(source)));
    }

    pub fn sqrt(&mut self, target: u8, source: u8) {
        self.emit(Instruction::with2(self.code(Opcode::SQRT), self.vector(target), self.vector(source)));
    }

    pub fn floor(&mut self, target: u8, source: u8) {
        let (target, source) = (self.vector(target), self.vector(source));
        self.emit(Instruction::with3(self.code(Opcode::ROUND), target, source, ROUND_DOWN));
    }

    pub fn shift(&mut self, target: u8, source: u8, left: bool, bits: u32) {
        let code = self.code(if left { Opcode::SHIFT_LEFT } else { Opcode::SHIFT_RIGHT });
        self.emit(Instruction::with3(code, self.vector(target), self.vector(source), bits));
    }

    /// Sets the mask.
    pub fn compare(&mut self, predicate: Predicate, first: u8, second: Operand) {
        let (code, mask, first) = (self.code(Opcode::COMPARE), self.mask(), self.vector(first));
        let instruction = with_operand!(self, second, |second| Instruction::with4(
            code,
            mask,
            first,
            second,
            predicate as u32
        ));
        self.emit(instruction);
    }

    /// `then` where the mask is set, else `otherwise`.
    pub fn blend(&mut self, target: u8, then: Operand, otherwise: u8) {
        let (code, target, otherwise) =
            (self.code(Opcode::BLEND), self.vector(target), self.vector(otherwise));
        let instruction = with_operand!(self, then, |then| match self.isa {
            Isa::Avx2 => Instruction::with4(code, target, otherwise, then, self.mask()),
            Isa::Avx512 =>
                Instruction::with3(code, target, otherwise, then).map(|blend| masked(blend, false)),
        });
        self.emit(instruction);
    }

    /// `source` where the mask is set, else 0.
    pub fn keep_masked(&mut self, target: u8, source: u8) {
        if self.isa == Isa::Avx2 {
            return self.apply(Opcode::AND, target, source, Operand::Register(MASK_REGISTER));
        }
        let copy = Instruction::with2(self.code(Opcode::LOAD), self.vector(target), self.vector(source));
        self.emit(copy.map(|copy| masked(copy, true)));
    }

    /// Returns the current row if the mask is set in any lane.
    pub fn exit_if_any(&mut self) {
        self.emit(Instruction::with2(self.code(Opcode::TEST_MASK), self.mask(), self.mask()));
        self.exits.push(self.len);
        self.emit(Instruction::with_branch(Jne_rel32_64, 0));
    }

    /// The start of the loop, on a cache line of its own.
    pub fn start_loop(&mut self) -> usize {
        while !self.len.is_multiple_of(CACHE_LINE) {
            self.emit(Ok(Instruction::with(Nopd)));
        }
        self.len
    }

    /// Ends the loop, which takes `rows` in each pass, and the function.
    pub fn finish(mut self, start: usize, rows: u8) -> Vec<u8> {
        self.emit(Instruction::with2(Add_rm64_imm8, RDX, i32::from(rows)));
        self.emit(Instruction::with2(Cmp_rm64_r64, RDX, RCX));
        self.emit(Instruction::with_branch(Jbe_rel32_64, start as u64));
        let exit = self.len;
        self.saved_registers().rev().for_each(|register| self.emit(Instruction::with1(Pop_r64, register)));
        self.emit(Instruction::with2(Mov_r64_rm64, RAX, RDX));
        self.emit(Ok(Instruction::with(VEX_Vzeroupper)));
        self.emit(Ok(Instruction::with(Retnq)));
        let mut bytes = self.encoder.take_buffer();
        for jump in std::mem::take(&mut self.exits) {
            self.len = jump;
            self.emit(Instruction::with_branch(Jne_rel32_64, exit as u64));
            bytes[jump..self.len].copy_from_slice(&self.encoder.take_buffer());
        }
        bytes
    }

    fn emit(&mut self, instruction: Result<Instruction, IcedError>) {
        let encoded = instruction.and_then(|instruction| self.encoder.encode(&instruction, self.len as u64));
        self.len += encoded.expect("the instruction set has this instruction with these operands");
    }

    fn code(&self, Opcode(avx2, avx512): Opcode) -> Code {
        if self.isa == Isa::Avx512 { avx512 } else { avx2 }
    }

    fn vector(&self, number: u8) -> Register {
        (if self.isa == Isa::Avx512 { ZMM0 } else { YMM0 }) + u32::from(number)
    }

    fn mask(&self) -> Register {
        if self.isa == Isa::Avx512 { K1 } else { self.vector(MASK_REGISTER) }
    }

    /// Those of `r12` to `r15` that are used, which belong to the caller.
    fn saved_registers(&self) -> impl DoubleEndedIterator<Item = Register> + use<> {
        (4..self.arrays.min(ADDRESS_REGISTERS) as u32).map(|number| R8 + number)
    }

    /// Where an operand lies. That may take an instruction, so the one that uses it must come next.
    fn memory(&mut self, operand: Operand) -> MemoryOperand {
        match operand {
            Operand::Table(entry) => {
                MemoryOperand::with_base_displ(RSI, (entry * size_of::<Aligned>()) as i64)
            }
            Operand::Uniform(slot) => MemoryOperand::with_base(self.address(slot)),
            Operand::Rows(slot, ahead) => {
                let (base, row) = (self.address(slot), size_of::<f64>());
                // The 1 lets the encoder take the shortest displacement that fits.
                MemoryOperand::with_base_index_scale_displ_size(
                    base,
                    RDX,
                    row as u32,
                    (ahead * row) as i64,
                    1,
                )
            }
            Operand::Register(_) => unreachable!("a register is not in memory"),
        }
    }

    /// The register that holds the address of an array.
    fn address(&mut self, slot: usize) -> Register {
        debug_assert!(slot < self.arrays);
        if slot < ADDRESS_REGISTERS {
            return R8 + slot as u32;
        }
        self.load_address(RAX, slot);
        RAX
    }

    fn load_address(&mut self, register: Register, slot: usize) {
        let offset = slot * size_of::<Slot>() + std::mem::offset_of!(Slot, start);
        self.emit(Instruction::with2(
            Mov_r64_rm64,
            register,
            MemoryOperand::with_base_displ(RDI, offset as i64),
        ));
    }
}

/// Limits an instruction of AVX-512 to the lanes of the mask, and with `zeroing` sets the others to 0.
fn masked(mut instruction: Instruction, zeroing: bool) -> Instruction {
    instruction.set_op_mask(K1);
    instruction.set_zeroing_masking(zeroing);
    instruction
}
