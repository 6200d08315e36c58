//! Register allocation: from steps to the machine code of a loop over rows.
//!
//! What is the same in all rows is computed before the loop. The loop takes several vectors of rows in step, so
//! that the processor has independent work while it waits for a result. When registers run out, the value that is
//! needed last moves to the table.

use std::cmp::Reverse;

use super::select::{Kind, Step};
use super::x86::{Assembler, Fused, Isa, Opcode, Operand, Predicate};
use crate::tape::instruction::OPERANDS;
use crate::tape::math::lanewise::MANTISSA_BITS;

/// A loop over rows.
pub struct Routine {
    pub bytes: Vec<u8>,
    /// The rows in one pass.
    pub rows: usize,
}

/// The steps for each vector in a pass. The processor overlaps the passes of a shorter loop by itself.
const STEPS_PER_VECTOR: usize = 24;
const MOST_VECTORS: usize = 4;
/// The registers for operands that come from memory.
const SPARE_REGISTERS: usize = 1;

/// Compiles the steps, with no more vectors in a pass than the registers hold. Appends its entries to `table`.
pub fn assemble(isa: Isa, arrays: usize, steps: &[Step], table: &mut Vec<f64>) -> Routine {
    let mut varies: Vec<bool> = Vec::with_capacity(steps.len());
    for Step { kind, operands } in steps {
        varies.push(matches!(kind, Kind::Load(_) | Kind::Store(_)) || operands.iter().any(|&at| varies[at]));
    }
    let (live, available) = (most_live(steps, &varies), usize::from(isa.registers()) - SPARE_REGISTERS);
    let vectors = steps.len().div_ceil(STEPS_PER_VECTOR).min(available / live).clamp(1, MOST_VECTORS);
    let allocator =
        Allocator::new(Assembler::new(isa, arrays), steps, &varies, vectors, std::mem::take(table));
    let done = allocator.run(available.saturating_sub((live * vectors).max(OPERANDS)));
    *table = done.table;
    let rows = vectors * isa.lanes();
    Routine { bytes: done.code.finish(done.loop_start, rows as u8), rows }
}

/// The most values of one vector of rows that are in use at once.
fn most_live(steps: &[Step], varies: &[bool]) -> usize {
    let (mut live, mut count, mut most) = (vec![false; steps.len()], 0, 1);
    for (index, step) in steps.iter().enumerate().rev() {
        count -= usize::from(live[index]);
        for &operand in step.operands.iter().filter(|&&operand| varies[operand]) {
            count += usize::from(!std::mem::replace(&mut live[operand], true));
        }
        most = most.max(count);
    }
    most
}

/// One step on one vector of rows.
#[derive(Clone)]
struct Task {
    step: Step,
    /// The rows between the start of a pass and this vector.
    ahead: usize,
}

struct Allocator {
    code: Assembler,
    loop_start: usize,
    table: Vec<f64>,
    /// Those before the loop, and then those in it. Each stands for its result too.
    tasks: Vec<Task>,
    invariants: usize,
    /// The tasks that have yet to read each value, the next one last.
    readers: Vec<Vec<usize>>,
    /// Where each value lies in memory, if it does.
    homes: Vec<Option<Operand>>,
    /// The value in each register. The first `pinned` keep theirs throughout the loop.
    held: Vec<Option<usize>>,
    pinned: usize,
    free_entries: Vec<usize>,
    /// The entries that the current task reads for the last time. Nothing may move to them before it has.
    ending_entries: Vec<usize>,
}

impl Allocator {
    fn new(code: Assembler, steps: &[Step], varies: &[bool], vectors: usize, table: Vec<f64>) -> Self {
        let isa = code.isa;
        let (mut tasks, mut first_task) = (Vec::new(), vec![0; steps.len()]);
        for in_loop in [false, true] {
            for (index, step) in steps.iter().enumerate().filter(|&(index, _)| varies[index] == in_loop) {
                first_task[index] = tasks.len();
                for vector in 0..if in_loop { vectors } else { 1 } {
                    let task =
                        |&operand: &usize| first_task[operand] + if varies[operand] { vector } else { 0 };
                    let step = Step { kind: step.kind, operands: step.operands.iter().map(task).collect() };
                    tasks.push(Task { step, ahead: vector * isa.lanes() });
                }
            }
        }
        let mut readers = vec![Vec::new(); tasks.len()];
        for (index, task) in tasks.iter().enumerate().rev() {
            task.step.operands.iter().for_each(|&operand| readers[operand].push(index));
        }
        Self {
            code,
            loop_start: 0,
            table,
            invariants: varies.iter().filter(|&&varies| !varies).count(),
            readers,
            homes: vec![None; tasks.len()],
            tasks,
            held: vec![None; isa.registers().into()],
            pinned: 0,
            free_entries: Vec::new(),
            ending_entries: Vec::new(),
        }
    }

    /// Emits all tasks, with up to `pins` registers given to the invariants that the loop reads most.
    fn run(mut self, pins: usize) -> Self {
        (0..self.invariants).for_each(|task| self.emit(task));
        (0..self.held.len() as u8).for_each(|register| self.evict(register));
        let mut invariants: Vec<usize> =
            (0..self.invariants).filter(|&at| !self.readers[at].is_empty()).collect();
        invariants.sort_by_key(|&value| Reverse(self.readers[value].len()));
        for value in invariants.into_iter().take(pins) {
            self.in_register(value, &[]);
            self.pinned += 1;
        }
        self.loop_start = self.code.start_loop();
        (self.invariants..self.tasks.len()).for_each(|task| self.emit(task));
        self
    }

    fn emit(&mut self, task: usize) {
        let Task { step: Step { kind, operands }, ahead } = self.tasks[task].clone();
        let all = &operands[..];
        self.free_entries.append(&mut self.ending_entries);
        match (kind, all) {
            (Kind::Constant(bits), _) => {
                self.homes[task] = Some(Operand::Table(self.table.len()));
                self.table.push(f64::from_bits(bits));
            }
            (Kind::Uniform(slot), _) => self.homes[task] = Some(Operand::Uniform(slot)),
            (Kind::Load(slot), _) => self.homes[task] = Some(Operand::Rows(slot, ahead)),
            (Kind::Store(slot), &[a]) => {
                let source = self.in_register(a, all);
                self.code.store(Operand::Rows(slot, ahead), source);
                self.release(all);
            }
            (Kind::Exit(predicate), &[a, b]) => {
                self.compare(predicate, a, b, all);
                self.code.exit_if_any();
                self.release(all);
            }
            (Kind::Sqrt | Kind::Floor | Kind::Shift { .. }, &[a]) => {
                let (source, target) = (self.in_register(a, all), self.target(task, all));
                match kind {
                    Kind::Shift { left } => self.code.shift(target, source, left, MANTISSA_BITS),
                    Kind::Floor => self.code.floor(target, source),
                    _ => self.code.sqrt(target, source),
                }
            }
            (Kind::Binary(opcode), &[a, b]) => {
                let (a, b) = if opcode.commutes() && self.register_of(a).is_none() { (b, a) } else { (a, b) };
                let (first, second, target) =
                    (self.in_register(a, all), self.operand(b, all), self.target(task, all));
                // That instruction reads its target too, and would wait for whatever was last computed there.
                if opcode == Opcode::FIX_UP && second != Operand::Register(target) {
                    self.code.load(target, Operand::Register(first));
                }
                self.code.apply(opcode, target, first, second);
            }
            (Kind::Guard, &[a, b, zero]) => {
                self.compare(Predicate::NotEqual, a, zero, all);
                let (product, target) = (self.in_register(b, all), self.target(task, all));
                self.code.keep_masked(target, product);
            }
            (Kind::Choose(predicate), &[a, b, c, d]) => {
                self.compare(predicate, a, b, all);
                let (otherwise, then, target) =
                    (self.in_register(d, all), self.operand(c, all), self.target(task, all));
                self.code.blend(target, then, otherwise);
            }
            (Kind::Fused { subtracts }, &[a, b, c]) => self.fused(task, subtracts, [a, b, c]),
            _ => unreachable!("each kind has its number of operands"),
        }
    }

    fn compare(&mut self, predicate: Predicate, a: usize, b: usize, keep: &[usize]) {
        let (first, second) = (self.in_register(a, keep), self.operand(b, keep));
        self.code.compare(predicate, first, second);
    }

    /// The instruction overwrites one of its operands: one that is not read again, or else a copy of the term.
    fn fused(&mut self, task: usize, subtracts: bool, all @ [a, b, c]: [usize; 3]) {
        let ends = |value: usize| {
            self.readers[value][0] == task
                && self.register_of(value).is_some_and(|at| usize::from(at) >= self.pinned)
        };
        let by_target = |factor, other| match self.register_of(other) {
            Some(_) => (Fused::TargetByRegister, [factor, other, c]),
            None => (Fused::TargetByOperand, [factor, c, other]),
        };
        let (form, [overwritten, first, second]) = match () {
            () if ends(a) => by_target(a, b),
            () if ends(b) => by_target(b, a),
            () => (Fused::RegisterByOperand, [c, a, b]),
        };
        let reused = self.register_of(overwritten).filter(|_| ends(overwritten));
        let (first, second) = (self.in_register(first, &all), self.operand(second, &all));
        let target = reused.unwrap_or_else(|| {
            let (source, copy) = (self.operand(overwritten, &all), self.vacant(&all));
            self.code.load(copy, source);
            copy
        });
        self.code.apply(Opcode::fused(form, subtracts), target, first, second);
        self.release(&all);
        self.held[usize::from(target)] = Some(task);
    }

    fn register_of(&self, value: usize) -> Option<u8> {
        self.held.iter().position(|&held| held == Some(value)).map(|register| register as u8)
    }

    /// The value, in a register or in memory. Rows that are read again are loaded, as they may straddle cache lines.
    fn operand(&mut self, value: usize, keep: &[usize]) -> Operand {
        match (self.register_of(value), self.homes[value]) {
            (None, Some(home)) if !matches!(home, Operand::Rows(..)) || self.readers[value].len() == 1 => {
                home
            }
            _ => Operand::Register(self.in_register(value, keep)),
        }
    }

    /// Loads the value if need be, and takes no register from the values in `keep`.
    fn in_register(&mut self, value: usize, keep: &[usize]) -> u8 {
        self.register_of(value).unwrap_or_else(|| {
            let register = self.vacant(keep);
            self.code.load(register, self.homes[value].expect("a value in no register is in memory"));
            self.held[usize::from(register)] = Some(value);
            register
        })
    }

    /// A register for the result of a task, which may be that of an operand that it reads for the last time.
    fn target(&mut self, task: usize, operands: &[usize]) -> u8 {
        self.release(operands);
        let register = self.vacant(operands);
        self.held[usize::from(register)] = Some(task);
        register
    }

    /// Notes that a task has read its operands, and frees what no later one reads.
    fn release(&mut self, operands: &[usize]) {
        for &value in operands {
            self.readers[value].pop();
            if self.readers[value].is_empty() {
                self.held[self.pinned..].iter_mut().for_each(|held| _ = held.take_if(|held| *held == value));
                // The next pass reads the invariants again.
                if let Some(Operand::Table(entry)) = self.homes[value].filter(|_| value >= self.invariants) {
                    self.ending_entries.push(entry);
                }
            }
        }
    }

    fn vacant(&mut self, keep: &[usize]) -> u8 {
        if let Some(empty) = self.held.iter().position(Option::is_none) {
            return empty as u8;
        }
        // An invariant goes first, since it need not be stored.
        let values =
            self.held.iter().flatten().zip(0..).skip(self.pinned).filter(|(value, _)| !keep.contains(value));
        let (_, register) = values
            .max_by_key(|&(&value, _)| (value < self.invariants, self.readers[value].last()))
            .expect("more registers than a task has operands");
        self.evict(register);
        register
    }

    fn evict(&mut self, register: u8) {
        let Some(value) = self.held[usize::from(register)].take() else { return };
        if self.homes[value].is_none() {
            let entry = self.free_entries.pop().unwrap_or_else(|| {
                self.table.push(0.0);
                self.table.len() - 1
            });
            self.homes[value] = Some(Operand::Table(entry));
            self.code.store(Operand::Table(entry), register);
        }
    }
}
