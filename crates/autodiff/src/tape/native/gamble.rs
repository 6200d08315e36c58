//! Leaves out the guards against `0 * inf`, of which derivatives are full and which few rows need.
//!
//! Without its guard, such a product is either right or NaN. A NaN passes through everything but a condition. So
//! if no condition reads it, an output is either right or NaN too, and one test of the outputs replaces all guards.

use std::collections::BTreeSet;

use crate::tape::compile::count_uses;
use crate::tape::instruction::Op;
use crate::tape::lower::Value;

#[derive(Default)]
pub struct Gamble {
    /// The products that have no guard.
    pub unguarded: BTreeSet<usize>,
    /// The outputs that read them.
    pub checked: BTreeSet<usize>,
}

impl Gamble {
    /// The gamble for a program, if it saves more than its tests cost.
    pub fn new(values: &[Value], bails: &[usize], outputs: &[usize]) -> Option<Self> {
        let uses = count_uses(values, &[bails, outputs].concat());
        let used = || values.iter().enumerate().filter(|&(index, _)| uses[index] > 0);
        let conditions = used().flat_map(|(_, value)| match value {
            Value::Result(Op::Bail(_) | Op::And | Op::Or | Op::Choose(_), operands) => &operands[..2],
            Value::Result(Op::Sigmoid, operands) => &operands[..1],
            _ => &[],
        });
        let deciding = count_uses(values, &conditions.copied().collect::<Vec<_>>());
        let (mut unguarded, mut exposed) = (BTreeSet::new(), vec![false; values.len()]);
        for (index, value) in used() {
            let gambles = matches!(value, Value::Result(Op::Scale, _)) && deciding[index] == 0;
            unguarded.extend(gambles.then_some(index));
            exposed[index] = gambles || value.operands().iter().any(|&operand| exposed[operand]);
        }
        let checked: BTreeSet<usize> = outputs.iter().copied().filter(|&output| exposed[output]).collect();
        (unguarded.len() > checked.len().div_ceil(2)).then_some(Self { unguarded, checked })
    }
}
