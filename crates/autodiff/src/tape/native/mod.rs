//! Machine code for the tapes that run often, on x86-64 Linux with AVX2 or AVX-512.
//!
//! The interpreter stores the result of every instruction. A kernel is one loop that keeps them in registers,
//! and gives the same bits. It stops at rows that it has no code for, such as the logarithm of 0, and the
//! interpreter takes over for a block. The stages are [`select`], [`allocate`], [`x86`] and [`executable`].

mod allocate;
mod executable;
mod gamble;
mod select;
#[cfg(test)]
mod tests;
mod x86;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::compile::count_uses;
use super::kernel::{Aligned, Slot};
use super::lower::Value;
use super::math::LANES;
use executable::Executable;
use gamble::Gamble;
use select::{Kind, Step, Steps, Vector};
use x86::Isa;

/// A tape is compiled once it has been given this many rows, which take about as long as compiling does.
const ROWS_BEFORE_COMPILING: usize = if cfg!(test) { 1 } else { 1 << 20 };
/// A kernel walks all its arrays at once. With more of them or more values, the interpreter's blocks suit the
/// caches better.
const MOST_ARRAYS: usize = 64;
const MOST_VALUES: usize = 2000;
/// The kernels that a tape keeps, for different uniform inputs. Callers use one or two.
const MOST_KERNELS: usize = 8;
/// The rows that take the exception's routine after the usual one stops. Ties come in numbers.
const EXCEPTION_ROWS: usize = 256;

static ENABLED: LazyLock<bool> = LazyLock::new(|| std::env::var_os("LOSSMITH_NO_JIT").is_none());

/// What a tape computes, and the kernels that have been made of it.
#[derive(Debug)]
pub struct Source {
    values: Vec<Value>,
    inputs: Vec<u32>,
    /// The values that give up and the outputs: the usual ones, and then those of the exception.
    programs: Vec<(Vec<usize>, Vec<usize>)>,
    rows_seen: AtomicUsize,
    kernels: Mutex<Vec<(Key, Option<Arc<Kernel>>)>>,
}

/// What a kernel is compiled for.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Key {
    isa: Isa,
    /// A bit for each input that is uniform.
    uniform: u64,
}

#[derive(Debug)]
struct Kernel {
    /// The code of each program, and the rows in its pass.
    routines: Vec<(Executable, usize)>,
    /// The constants, among the entries for what the registers cannot hold.
    table: Vec<Aligned>,
}

impl Source {
    /// Keeps the values, if the tape is small enough for a kernel.
    pub fn new(values: &[Value], inputs: &[u32], programs: &[(&[usize], &[usize])]) -> Option<Self> {
        (*ENABLED && values.len() <= MOST_VALUES && inputs.len() + programs[0].1.len() <= MOST_ARRAYS).then(
            || Self {
                values: values.to_vec(),
                inputs: inputs.to_vec(),
                programs: programs
                    .iter()
                    .map(|(bails, outputs)| (bails.to_vec(), outputs.to_vec()))
                    .collect(),
                rows_seen: AtomicUsize::new(0),
                kernels: Mutex::default(),
            },
        )
    }

    fn kernel(&self, key: Key) -> Option<Arc<Kernel>> {
        let mut kernels = self.kernels.lock().unwrap_or_else(PoisonError::into_inner);
        if kernels.len() < MOST_KERNELS && kernels.iter().all(|(known, _)| *known != key) {
            kernels.push((key, self.compile(key).map(Arc::new)));
        }
        kernels.iter().find(|(known, _)| *known == key)?.1.clone()
    }

    /// The usual program does without the guards of its products if that pays. The exception's has them all.
    fn compile(&self, key: Key) -> Option<Kernel> {
        let (usual, exception) = (&self.programs[0], &self.programs[self.programs.len() - 1]);
        let gamble = Gamble::new(&self.values, &usual.0, &usual.1);
        let wanted = if gamble.is_some() { 2 } else { self.programs.len() };
        let (mut table, arrays) = (Vec::new(), self.inputs.len() + usual.1.len());
        let routine = |((bails, outputs), gamble): (&(Vec<usize>, Vec<usize>), Option<Gamble>)| {
            let steps = self.steps(key, bails, outputs, &gamble.unwrap_or_default())?;
            let routine = allocate::assemble(key.isa, arrays, &steps, &mut table);
            Some((Executable::new(&routine.bytes)?, routine.rows))
        };
        let routines: Vec<_> =
            [(usual, gamble), (exception, None)].into_iter().take(wanted).map_while(routine).collect();
        let table = table.into_iter().map(|number| Aligned([number; LANES])).collect();
        (!routines.is_empty()).then_some(Kernel { routines, table })
    }

    /// The steps of one program, unless it has an instruction with no machine code.
    fn steps(&self, key: Key, bails: &[usize], outputs: &[usize], gamble: &Gamble) -> Option<Vec<Step>> {
        let (steps, uses) = (Steps::default(), count_uses(&self.values, &[bails, outputs].concat()));
        let (mut vectors, mut unchecked) = (vec![None; self.values.len()], None);
        for (index, value) in self.values.iter().enumerate().filter(|&(index, _)| uses[index] > 0) {
            let vector = match value {
                Value::Constant(bits) => steps.add(Kind::Constant(*bits), &[]),
                Value::Input(number) => {
                    let slot = self.inputs.iter().position(|input| input == number)?;
                    steps.add(
                        if key.uniform >> slot & 1 == 1 { Kind::Uniform(slot) } else { Kind::Load(slot) },
                        &[],
                    )
                }
                Value::Result(op, operands) => {
                    let operands: Vec<Vector> =
                        operands.iter().map(|&operand| vectors[operand]).collect::<Option<_>>()?;
                    match gamble.unguarded.contains(&index) {
                        true => operands[0].unguarded_scale(operands[1]),
                        false => select::select(key.isa, *op, &operands)?,
                    }
                }
            };
            vectors[index] = Some(vector);
            for (_, slot) in outputs.iter().zip(self.inputs.len()..).filter(|&(&output, _)| output == index) {
                steps.add(Kind::Store(slot), &[vector]);
            }
            if gamble.checked.contains(&index) {
                match unchecked.take() {
                    Some(earlier) => vector.exit_if_either_is_nan(earlier),
                    None => unchecked = Some(vector),
                }
            }
        }
        unchecked.inspect(|&last| last.exit_if_either_is_nan(last));
        Some(steps.finish())
    }
}

/// A runner's kernel, if it has one, and its own copy of the kernel's table.
#[derive(Debug, Default)]
pub struct Native {
    /// The uniform inputs that the kernel was sought for.
    uniform: Option<u64>,
    kernel: Option<Arc<Kernel>>,
    table: Vec<Aligned>,
}

impl Native {
    /// Finds the kernel for these arrays, once the tape has run on enough rows.
    #[inline]
    pub fn prepare(&mut self, source: &Source, level: Level, arrays: &[Slot], len: usize) {
        let inputs = arrays[..source.inputs.len()].iter().rev();
        let uniform = inputs.fold(0, |bits, input| bits << 1 | u64::from(input.step == 0));
        if self.uniform != Some(uniform) {
            *self = Self::new(source, level, uniform, len);
        }
    }

    fn new(source: &Source, level: Level, uniform: u64, len: usize) -> Self {
        let more = |seen: usize| (seen + len < ROWS_BEFORE_COMPILING).then_some(seen + len);
        if source.rows_seen.fetch_update(Ordering::Relaxed, Ordering::Relaxed, more).is_ok() {
            return Self::default();
        }
        source.rows_seen.store(ROWS_BEFORE_COMPILING, Ordering::Relaxed);
        let kernel = dispatch!(level, simd => isa(simd)).and_then(|isa| source.kernel(Key { isa, uniform }));
        let table = kernel.as_ref().map_or_else(Vec::new, |kernel| kernel.table.clone());
        Self { uniform: Some(uniform), kernel, table }
    }

    /// Evaluates the rows from `first` to `len`, or as many as it can. Returns the row that it stopped at.
    ///
    /// # Safety
    /// `arrays` must be those of the last [`prepare`](Self::prepare). Each must be uniform or valid for `len`
    /// rows, and the outputs must be writable.
    #[inline]
    pub unsafe fn run(&mut self, arrays: &[Slot], mut first: usize, len: usize) -> usize {
        let Some(kernel) = &self.kernel else { return first };
        // The last pass overlaps the one before it, but never rows that another routine has finished.
        let mut run = |(code, pass): &(Executable, usize), mut row: usize, end: usize| {
            let Some(last) = end.checked_sub(*pass).filter(|&last| last >= row) else { return row };
            debug_assert!(last + pass <= len && self.table.len() == kernel.table.len());
            arrays.iter().for_each(|array| array.debug_assert_holds(last + pass));
            while row < end {
                // SAFETY: the kernel was compiled for this processor, table and arrays, which hold `end` rows.
                let stop = unsafe { code.call(arrays, &mut self.table, row.min(last), last) };
                if stop <= last {
                    return stop;
                }
                row = stop;
            }
            row
        };
        loop {
            first = run(&kernel.routines[0], first, len);
            let Some(exception) = kernel.routines.get(1).filter(|_| first < len) else { return first };
            let end = len.min(first + EXCEPTION_ROWS);
            first = run(exception, first, end);
            if first < end {
                return first;
            }
        }
    }
}

fn isa<S: Simd>(_: S) -> Option<Isa> {
    [Isa::Avx2, Isa::Avx512].into_iter().find(|isa| isa.lanes() == S::f64s::LEN)
}
