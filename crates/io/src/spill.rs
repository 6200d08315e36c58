//! Numbers that wait in a temporary file, so that a large table need not be in memory.

use std::fs::File;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use positioned_io::ReadAt;

/// The numbers that are read with one call to the system.
const READ_LEN: usize = 2048;

/// The file that the columns of one table share. It has no name, so it goes when the process ends in any way.
#[derive(Debug)]
pub(crate) struct SpillFile {
    file: File,
    /// Its length, or `None` once a write has failed.
    end: Mutex<Option<u64>>,
    /// Why a read has failed, if one has.
    failure: OnceLock<String>,
}

/// One column's numbers, in a temporary file.
#[derive(Clone, Debug)]
pub struct Spilled {
    file: Arc<SpillFile>,
    runs: Vec<Run>,
    len: usize,
    n_missing: usize,
}

/// Rows that lie together in the file.
#[derive(Clone, Debug)]
struct Run {
    first_row: usize,
    offset: u64,
    /// Whether they are in single precision, which then holds each exactly.
    are_singles: bool,
}

impl SpillFile {
    /// `None` where there can be no temporary file.
    pub fn new() -> Option<Arc<Self>> {
        Some(Arc::new(Self {
            file: tempfile::tempfile().ok()?,
            end: Mutex::new(Some(0)),
            failure: OnceLock::new(),
        }))
    }

    /// The offset that the bytes were written at, or `None` if there is no room.
    fn append(&self, bytes: &[u8]) -> Option<u64> {
        let mut end = self.end.lock().unwrap_or_else(PoisonError::into_inner);
        let offset = end.take()?;
        (&self.file).write_all(bytes).ok()?;
        *end = Some(offset + bytes.len() as u64);
        Some(offset)
    }

    /// Why a read has failed, if one has.
    pub fn failure(&self) -> Option<&str> {
        self.failure.get().map(String::as_str)
    }

    /// Fills `out` with a run's numbers from the row `first` on.
    fn read(&self, run: &Run, first: usize, out: &mut [f64]) -> io::Result<()> {
        let offset = |size: usize| run.offset + ((first - run.first_row) * size) as u64;
        if !run.are_singles {
            return self.file.read_exact_at(offset(size_of::<f64>()), bytemuck::cast_slice_mut(out));
        }
        for (out, offset) in
            out.chunks_mut(READ_LEN).zip((offset(size_of::<f32>())..).step_by(READ_LEN * size_of::<f32>()))
        {
            let singles = &mut [0f32; READ_LEN][..out.len()];
            self.file.read_exact_at(offset, bytemuck::cast_slice_mut(singles))?;
            out.iter_mut().zip(singles).for_each(|(out, single)| *out = f64::from(*single));
        }
        Ok(())
    }
}

impl Spilled {
    pub(crate) fn new(file: &Arc<SpillFile>) -> Self {
        Self { file: file.clone(), runs: Vec::new(), len: 0, n_missing: 0 }
    }

    /// Adds rows at the end, unless the file is out of room. Returns whether it did.
    #[must_use]
    pub(crate) fn push(&mut self, numbers: &[f64]) -> bool {
        let n_missing = numbers.iter().filter(|number| number.is_nan()).count();
        let singles: Vec<f32> = numbers.iter().map(|&number| number as f32).collect();
        let n_exact =
            numbers.iter().zip(&singles).filter(|(number, single)| **number == f64::from(**single)).count();
        let are_singles = n_exact + n_missing == numbers.len();
        let bytes = if are_singles { bytemuck::cast_slice(&singles) } else { bytemuck::cast_slice(numbers) };
        let Some(offset) = self.file.append(bytes) else { return false };
        self.runs.push(Run { first_row: self.len, offset, are_singles });
        self.len += numbers.len();
        self.n_missing += n_missing;
        true
    }

    /// All the numbers.
    pub fn to_vec(&self) -> Vec<f64> {
        let mut numbers = vec![0.0; self.len];
        self.read(0, &mut numbers);
        numbers
    }

    /// The number of rows.
    pub fn n_rows(&self) -> usize {
        self.len
    }

    pub(crate) fn n_missing(&self) -> usize {
        self.n_missing
    }

    /// Fills `out` with the numbers of the rows from `first` on. Those that the system fails to give back are NaN;
    /// see [`Spilled::failure`].
    ///
    /// # Panics
    ///
    /// If there are not so many rows.
    pub fn read(&self, mut first: usize, mut out: &mut [f64]) {
        assert!(first + out.len() <= self.len, "the rows are out of range");
        while !out.is_empty() {
            let next = self.runs.partition_point(|run| run.first_row <= first);
            let end = self.runs.get(next).map_or(self.len, |next| next.first_row);
            let (part, rest) = out.split_at_mut(out.len().min(end - first));
            if let Err(cause) = self.file.read(&self.runs[next - 1], first, part) {
                self.file
                    .failure
                    .get_or_init(|| format!("cannot read its numbers back from a temporary file: {cause}"));
                part.fill(f64::NAN);
            }
            (first, out) = (first + part.len(), rest);
        }
    }

    /// Why reading any column of this table has failed, if it has. What was made of its numbers is then wrong.
    pub fn failure(&self) -> Option<&str> {
        self.file.failure()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_rows_come_back_exactly_and_a_failure_is_noted() {
        let singles: Vec<f64> = (0..3000).map(f64::from).chain([f64::NAN, -0.0, f64::INFINITY]).collect();
        let parts = [&singles[..], &[0.1, f64::NAN, 1e300], &[], &[2.5], &[0.7, 0.9]];
        let file = SpillFile::new().unwrap();
        let mut column = Spilled::new(&file);
        assert!(parts.iter().all(|part| column.push(part)));
        let all = parts.concat();
        for rows in [0..all.len(), 5..6, 2999..3005, 3004..3009, 3008..3009, 9..9] {
            let mut found = vec![1.0; rows.len()];
            column.read(rows.start, &mut found);
            assert!(found.iter().map(|x| x.to_bits()).eq(all[rows].iter().map(|x| x.to_bits())));
        }
        assert_eq!((column.n_missing(), column.failure()), (2, None));

        file.file.set_len(10).unwrap();
        column.read(0, &mut [0.0; 5]);
        assert!(column.failure().is_some());
    }
}
