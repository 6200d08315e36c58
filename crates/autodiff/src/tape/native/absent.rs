//! What stands for machine code in builds that have none: the interpreter does all rows.

use fearless_simd::Level;

use super::kernel::Slot;
use super::lower::Value;

#[derive(Debug)]
pub struct Source;

impl Source {
    pub fn new(_: &[Value], _inputs: &[u32], _programs: &[(&[usize], &[usize])]) -> Option<Self> {
        None
    }
}

#[derive(Debug, Default)]
pub struct Native {}

impl Native {
    pub fn prepare(&mut self, _: &Source, _: Level, _arrays: &[Slot], _len: usize) {}

    /// # Safety
    /// It touches nothing.
    pub unsafe fn run(&mut self, _arrays: &[Slot], first: usize, _len: usize) -> usize {
        first
    }
}
