//! From lowered values to a register program: fusing, dropping what is unused, and reusing registers.

use super::instruction::{Instruction, OPERANDS, Op};
use super::lower::Value;

/// A tape's instructions and what their slots hold: first the inputs, then the outputs, the constants and
/// the registers.
#[derive(Clone, Debug, Default)]
pub(super) struct Code {
    pub instructions: Vec<Instruction>,
    /// What runs instead on a block where `instructions` give up.
    pub fallback: Vec<Instruction>,
    pub inputs: Vec<u32>,
    pub outputs: usize,
    pub constants: Vec<f64>,
    pub registers: usize,
}

/// Code that computes `roots`, or in a block where `exception.0` is not 0 throughout, `exception.1`.
pub(super) fn compile(mut values: Vec<Value>, roots: &[usize], exception: Option<(usize, &[usize])>) -> Code {
    let (flag, fallback) = exception.unzip();
    let bail = flag.map(|flag| {
        values.push(Value::Result(Op::Bail, vec![flag]));
        values.len() - 1
    });
    let needed = [roots, bail.as_slice()].concat();
    let mut code = Code { outputs: roots.len(), ..Code::default() };
    let slots = assign_fixed_slots(&values, &[&needed, fallback.unwrap_or_default()].concat(), &mut code);
    if let Some(roots) = fallback {
        code.fallback = allocate(values.clone(), roots, roots, slots.clone(), &mut code);
    }
    code.instructions = allocate(values, &needed, roots, slots, &mut code);
    code
}

/// The instructions for the `needed` values. Each computed root lives in its output from the start.
fn allocate(
    mut values: Vec<Value>,
    needed: &[usize],
    roots: &[usize],
    mut slots: Vec<Option<usize>>,
    code: &mut Code,
) -> Vec<Instruction> {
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
    code.registers = code.registers.max(registers);
    instructions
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
fn count_uses(values: &[Value], roots: &[usize]) -> Vec<usize> {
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
    Some(match (inner, outer) {
        (Op::Mul, Op::Add) => Op::MulAdd,
        (Op::Mul, Op::Sub) if inner_first => Op::MulSub,
        (Op::Mul, Op::Sub) => Op::MulSubFrom,
        (Op::Mul, Op::Mul) => Op::MulMul,
        (Op::Add, Op::Mul) => Op::AddMul,
        (Op::Sub, Op::Mul) => Op::SubMul,
        (Op::Add, Op::Add) => Op::AddAdd,
        _ => return None,
    })
}
