//! Points a tape's slots at the caller's arrays, one block of rows after another.

use std::sync::Arc;

use fearless_simd::Level;

use super::compile::Code;
use super::kernel::{Aligned, Lanes, Slot, execute};
use super::math::LANES;
use super::native::Native;

/// The bytes that a block's inputs, outputs and registers should fit in.
const CACHE_BYTES: usize = 32 << 10;
/// The vectors in a block. Fewer would not repay the cost of starting an instruction.
const BLOCK_VECTORS: std::ops::RangeInclusive<usize> = 16..=64;
/// From this many vectors, a run's arrays are likely to come from memory. It takes the shortest blocks, so
/// that the processor can compute while it waits for the next.
const STREAMED_VECTORS: usize = 2048;
/// The rows that are interpreted after machine code has stopped at once, as it will again if such rows are common.
const ROWS_BEFORE_RETRY: usize = 1024;

/// The values of one graph input.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Input<'a> {
    /// One number a row, read in place.
    Rows(&'a [f64]),
    /// The same number in all rows. What depends only on such inputs is computed once a block.
    Uniform(f64),
}

/// Runs a [`Tape`](super::Tape). It allocates only for a longer run than all before, and when it takes up machine
/// code, which a run of fewer rows than a vector never does.
#[derive(Debug)]
pub struct Runner {
    code: Arc<Code>,
    level: Level,
    /// One vector for each input, output and constant, and then the registers. Inputs and outputs use
    /// theirs for uniform values and for the rows that do not fill a vector.
    memory: Vec<Aligned>,
    /// The most rows that a run has had.
    reserved: usize,
    /// The caller's inputs and outputs.
    arrays: Vec<Slot>,
    slots: Vec<Slot>,
    native: Native,
}

// SAFETY: the pointers in `arrays` and `slots` are set anew by each run, and not used after it.
unsafe impl Send for Runner {}
// SAFETY: nothing reads those pointers through a shared reference.
unsafe impl Sync for Runner {}

impl Runner {
    pub(super) fn new(code: Arc<Code>, level: Level) -> Self {
        let arrays = code.inputs.len() + code.outputs;
        let mut memory = vec![Aligned([0.0; LANES]); arrays];
        memory.extend(code.constants.iter().map(|&constant| Aligned([constant; LANES])));
        let slots = Vec::with_capacity(memory.len() + code.registers);
        let mut runner = Self {
            code,
            level,
            memory,
            reserved: 0,
            arrays: Vec::with_capacity(arrays),
            slots,
            native: Native::default(),
        };
        runner.reserve(LANES);
        runner
    }

    /// Evaluates `len` rows. `input` gives the values of a graph input by its number, and `outputs` has an
    /// array for each of the tape's outputs.
    ///
    /// # Panics
    /// If the number of outputs is wrong, or an array does not have `len` values.
    #[inline]
    pub fn run<'a, 'o>(
        &mut self,
        len: usize,
        mut input: impl FnMut(u32) -> Input<'a>,
        outputs: impl IntoIterator<Item = &'o mut [f64]>,
    ) {
        if len == 0 {
            return;
        }
        if len > self.reserved {
            self.reserve(len);
        }
        let memory = self.memory.as_mut_ptr().cast::<Lanes>();
        self.arrays.clear();
        for (index, &number) in self.code.inputs.iter().enumerate() {
            self.arrays.push(match input(number) {
                Input::Rows(values) => {
                    assert!(values.len() == len, "input {number} has the wrong length");
                    Slot::rows(values.as_ptr().cast_mut().cast(), values.len())
                }
                // SAFETY: `memory` starts with a vector for each input.
                Input::Uniform(value) => unsafe {
                    debug_assert!(index < self.memory.len());
                    memory.add(index).write([value; LANES]);
                    Slot::uniform(memory.add(index))
                },
            });
        }
        outputs.into_iter().for_each(|values| {
            assert!(values.len() == len, "an output has the wrong length");
            self.arrays.push(Slot::rows(values.as_mut_ptr().cast(), values.len()));
        });
        assert_eq!(self.arrays.len(), self.code.inputs.len() + self.code.outputs, "wrong number of outputs");
        let source = self.code.source.as_ref().filter(|_| len >= LANES);
        if let Some(source) = source {
            self.native.prepare(source, self.level, &self.arrays, len);
        }
        // SAFETY: the arrays were checked above, and are borrowed until this function returns.
        unsafe {
            let done = if source.is_some() { self.native.run(&self.arrays, 0, len) } else { 0 };
            if done < len {
                self.interpret(memory, done, len);
            }
        }
    }

    /// The most vectors in a block.
    fn longest_block(&self) -> usize {
        let slots = self.code.inputs.len() + self.code.outputs + self.code.usual_registers;
        (CACHE_BYTES / size_of::<Lanes>() / slots.max(1)).clamp(*BLOCK_VECTORS.start(), *BLOCK_VECTORS.end())
    }

    /// Makes room for the registers of a run of up to `len` rows.
    fn reserve(&mut self, len: usize) {
        let (code, block) = (&self.code, self.longest_block().min(len.div_ceil(LANES)));
        let needed = code.inputs.len() + code.outputs + code.constants.len() + code.registers * block;
        self.memory.resize(needed, Aligned([0.0; LANES]));
        self.reserved = len;
    }

    /// Interprets the rows from `done`, and offers those after each block to the machine code again.
    ///
    /// # Safety
    /// `memory` must be the start of `self.memory`, reserved for `len` rows. `self.arrays` must hold every input
    /// and output, each valid for `len` values or uniform in its own vector of `memory`, and `self.native` must
    /// be prepared for them if they fill a vector.
    unsafe fn interpret(&mut self, memory: *mut Lanes, mut done: usize, len: usize) {
        let block = match len.div_ceil(LANES) {
            STREAMED_VECTORS.. => *BLOCK_VECTORS.start(),
            vectors => vectors.div_ceil(vectors.div_ceil(self.longest_block())),
        };
        let Self { code, level, arrays, slots, native, .. } = self;
        debug_assert!(arrays.len() + code.constants.len() + code.registers * block <= self.memory.len());
        let (inputs, fixed) = (0..code.inputs.len(), arrays.len() + code.constants.len());
        let outputs = inputs.end..arrays.len();
        let (whole, rest) = (len / LANES, len % LANES);
        let spare = |index| memory.wrapping_add(index);
        // SAFETY: the two uses below state why their slots are valid.
        let run_block = |slots: &mut [Slot], vectors| unsafe {
            execute(*level, &code.instructions, slots, vectors)
                || execute(*level, &code.fallback, slots, vectors)
        };
        slots.clear();
        slots.extend((0..fixed).map(|index| Slot::uniform(spare(index))));
        slots.extend(
            (0..code.registers).map(|register| Slot::rows(spare(fixed + register * block), block * LANES)),
        );

        let mut retry = if done == 0 { ROWS_BEFORE_RETRY } else { 0 };
        while done < whole * LANES {
            let first = done / LANES;
            let vectors = block.min(whole - first);
            for (slot, &array) in slots.iter_mut().zip(arrays.iter()) {
                *slot = array.skip(first);
            }
            slots[..arrays.len()].iter().for_each(|slot| slot.debug_assert_holds(vectors * LANES));
            // SAFETY: the arrays have `whole` vectors, the registers `block`, and no input is a target.
            unsafe {
                run_block(slots, vectors);
                for output in slots[outputs.clone()].iter().filter(|output| output.step == 0) {
                    let lanes = output.start.read();
                    std::slice::from_raw_parts_mut(output.start, vectors).fill(lanes);
                }
                done = (first + vectors) * LANES;
                if done >= retry {
                    let stop = native.run(arrays, done, len);
                    (retry, done) = (if stop == done { done + ROWS_BEFORE_RETRY } else { 0 }, stop);
                }
            }
        }
        if done == len {
            return;
        }
        debug_assert!(rest > 0);
        arrays.iter().for_each(|array| array.skip(whole).debug_assert_holds(rest));
        // SAFETY: the arrays have `rest` more values, and each has a spare vector to hold them.
        unsafe {
            for index in inputs.filter(|&index| arrays[index].step != 0) {
                let values = arrays[index].skip(whole).start.cast::<f64>();
                spare(index).write(std::array::from_fn(|lane| values.add(lane.min(rest - 1)).read()));
            }
            for (index, slot) in slots[..arrays.len()].iter_mut().enumerate() {
                *slot = Slot::uniform(spare(index));
            }
            run_block(slots, 1);
            for index in outputs {
                arrays[index].skip(whole).start.cast::<f64>().copy_from(spare(index).cast(), rest);
            }
        }
    }
}
