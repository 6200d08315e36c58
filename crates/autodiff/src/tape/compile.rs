//! From lowered values to a register program: fusing, dropping what is unused, and reusing registers.

use std::collections::BTreeSet;

use super::instruction::{First, Instruction, OPERANDS, Op, Second, Test};
use super::lower::Value;
use super::native::Source;

/// A tape's instructions and what their slots hold: first the inputs, then the outputs, the constants and
/// the registers.
#[derive(Debug, Default)]
pub(super) struct Code {
    pub instructions: Vec<Instruction>,
    /// What runs instead on a block where `instructions` give up.
    pub fallback: Vec<Instruction>,
    pub inputs: Vec<u32>,
    pub outputs: usize,
    pub constants: Vec<f64>,
    pub registers: usize,
    /// How many of them `instructions` use.
    pub usual_registers: usize,
    /// What machine code is made from, if the tape can have any.
    pub source: Option<Source>,
}

/// Code that computes `roots`, or in a block where `exception.0` is not 0 throughout, `exception.1`.
pub(super) fn compile(mut values: Vec<Value>, roots: &[usize], exception: Option<(usize, &[usize])>) -> Code {
    let (flag, fallback) = exception.unzip();
    let needed = [roots, &flag.map_or_else(Vec::new, |flag| bails(&mut values, flag))].concat();
    let mut code = Code { outputs: roots.len(), ..Code::default() };
    let slots = assign_fixed_slots(&values, &[&needed, fallback.unwrap_or_default()].concat(), &mut code);
    let usual = (&needed[roots.len()..], roots);
    let programs: Vec<_> = [usual].into_iter().chain(fallback.map(|roots| (&[][..], roots))).collect();
    code.source = Source::new(&values, &code.inputs, &programs);
    if let Some(roots) = fallback {
        (code.fallback, code.registers) = allocate(values.clone(), roots, roots, slots.clone(), &code);
    }
    (code.instructions, code.usual_registers) = allocate(values, &needed, roots, slots, &code);
    code.registers = code.registers.max(code.usual_registers);
    code
}

/// Appends values that give up where `flag` is not 0. A flag made of ties is never stored.
fn bails(values: &mut Vec<Value>, flag: usize) -> Vec<usize> {
    let is = |value: &Value, number: f64| *value == Value::Constant(number.to_bits());
    values.push(Value::Constant(0));
    let (zero, mut pending, mut bails) = (values.len() - 1, BTreeSet::from([flag]), Vec::new());
    while let Some(flag) = pending.pop_last() {
        let bail = match &values[flag] {
            Value::Result(Op::Or, either) => {
                pending.extend(either);
                continue;
            }
            Value::Result(Op::Choose(Test::Equal), at)
                if is(&values[at[2]], 1.0) && is(&values[at[3]], 0.0) =>
            {
                Value::Result(Op::Bail(true), at[..2].to_vec())
            }
            _ => Value::Result(Op::Bail(false), vec![flag, zero]),
        };
        bails.push(values.len());
        values.push(bail);
    }
    bails
}

/// The instructions for the `needed` values, and how many registers they use.
/// Each computed root lives in its output from the start.
fn allocate(
    mut values: Vec<Value>,
    needed: &[usize],
    roots: &[usize],
    mut slots: Vec<Option<usize>>,
    code: &Code,
) -> (Vec<Instruction>, usize) {
    fuse(&mut values, needed);
    let mut uses = count_uses(&values, needed);
    for (&root, output) in roots.iter().zip(code.inputs.len()..) {
        slots[root].get_or_insert(output);
    }
    let first_register = code.inputs.len() + code.outputs + code.constants.len();
    let (mut instructions, mut registers) = (Vec::new(), 0);
    let mut free = Vec::new();
    for (index, value) in values.iter().enumerate() {
        let Value::Result(op, operands) = value else { continue };
        if uses[index] == 0 {
            continue;
        }
        let operand_slots: Vec<usize> = operands.iter().filter_map(|&operand| slots[operand]).collect();
        let target = *slots[index].get_or_insert_with(|| {
            free.pop().unwrap_or_else(|| {
                registers += 1;
                first_register + registers - 1
            })
        });
        // Freed only now: a uniform operand is read again for every vector, so it cannot be the target.
        for (&operand, &slot) in operands.iter().zip(&operand_slots) {
            uses[operand] -= 1;
            if uses[operand] == 0 && slot >= first_register {
                free.push(slot);
            }
        }
        instructions.push(instruction(*op, &operand_slots, target));
    }
    for (&root, output) in roots.iter().zip(code.inputs.len()..) {
        if let Some(slot) = slots[root].filter(|&slot| slot != output) {
            instructions.push(instruction(Op::Copy, &[slot], output));
        }
    }
    (instructions, registers)
}

fn instruction(op: Op, operands: &[usize], target: usize) -> Instruction {
    let operands: [u32; OPERANDS] = std::array::from_fn(|k| *operands.get(k).unwrap_or(&operands[0]) as u32);
    Instruction { op, operands, target: target as u32 }
}

/// Gives slots to the inputs and constants that `roots` need.
fn assign_fixed_slots(values: &[Value], roots: &[usize], code: &mut Code) -> Vec<Option<usize>> {
    let (uses, mut slots) = (count_uses(values, roots), vec![None; values.len()]);
    let used = || values.iter().enumerate().filter(|&(index, _)| uses[index] > 0);
    for (index, value) in used() {
        if let Value::Input(number) = *value {
            slots[index] = Some(code.inputs.len());
            code.inputs.push(number);
        }
    }
    for (index, value) in used() {
        if let Value::Constant(bits) = *value {
            slots[index] = Some(code.inputs.len() + code.outputs + code.constants.len());
            code.constants.push(f64::from_bits(bits));
        }
    }
    slots
}

/// How often each value is read by the roots or by a value that they need.
pub(super) fn count_uses(values: &[Value], roots: &[usize]) -> Vec<usize> {
    let mut uses = vec![0; values.len()];
    for &root in roots {
        uses[root] += 1;
    }
    for (index, value) in values.iter().enumerate().rev() {
        if uses[index] > 0 {
            for &operand in value.operands() {
                uses[operand] += 1;
            }
        }
    }
    uses
}

/// Merges arithmetic into the one operation that reads its result.
fn fuse(values: &mut [Value], roots: &[usize]) {
    let uses = count_uses(values, roots);
    for index in 0..values.len() {
        let Value::Result(outer, operands) = &values[index] else { continue };
        if let (Op::Exp, Value::Result(Op::Mul, factors)) = (outer, &values[operands[0]]) {
            values[index] = Value::Result(Op::ExpMul, factors.clone());
            continue;
        }
        let &[a, b] = operands.as_slice() else { continue };
        let merged = [(a, b, true), (b, a, false)].into_iter().find_map(|(inner, other, inner_first)| {
            let Value::Result(op, operands) = &values[inner] else { return None };
            let op = fused(*op, *outer, inner_first).filter(|_| uses[inner] == 1)?;
            Some(Value::Result(op, vec![operands[0], operands[1], other]))
        });
        if let Some(merged) = merged {
            values[index] = merged;
        }
    }
}

fn fused(inner: Op, outer: Op, inner_first: bool) -> Option<Op> {
    let first = match (inner, outer) {
        (Op::Add, Op::Div) if !inner_first => return Some(Op::DivByAdd),
        (Op::Max, Op::Add) => return Some(Op::MaxAdd),
        (Op::Add, _) => First::Add,
        (Op::Sub, _) => First::Sub,
        (Op::Mul, _) => First::Mul,
        (Op::Scale, _) => First::Scale,
        _ => return None,
    };
    let second = match (outer, inner_first) {
        (Op::Add, _) => Second::Add,
        (Op::Mul, _) => Second::Mul,
        (Op::Sub, true) => Second::Sub,
        (Op::Sub, false) => Second::SubFrom,
        (Op::Scale, true) => Second::Scale,
        (Op::Scale, false) => Second::ScaleBy,
        _ => return None,
    };
    Some(Op::Fused(first, second))
}
