//! Cuts a stream of text into blocks of whole rows, and parses them in parallel.

use std::io::Read;
use std::mem::{replace, take};

use memchr::{memchr_iter, memrchr};
use rayon::prelude::*;

use crate::csv::quotes;
use crate::error::{Cause, Result};
use crate::open::Stream;

/// Small enough that a block and its fields stay in a core's cache.
const BLOCK_BYTES: usize = 1 << 18;
/// Blocks that are parsed at once. It is fixed so that nothing depends on the number of threads.
const WAVE: usize = 16;
const MAX_ROW_MIB: usize = 64;

/// Whole rows, with `\n` as the only line end.
pub(crate) struct Block {
    pub bytes: Vec<u8>,
    pub first_line: u64,
}

pub(crate) struct Blocks {
    stream: Stream,
    buffer: Vec<u8>,
    /// The number of the line on which the buffer starts.
    pub line: u64,
    /// The CSV separator, if line ends may stand inside quotes.
    separator: Option<u8>,
    block_bytes: usize,
    ends_in_return: bool,
    is_drained: bool,
    /// The wave that was read while the last one was parsed.
    ahead: Option<Result<Vec<Block>>>,
}

impl Blocks {
    pub fn new(stream: Stream) -> Self {
        Self {
            stream,
            buffer: Vec::new(),
            line: 1,
            separator: None,
            block_bytes: BLOCK_BYTES,
            ends_in_return: false,
            is_drained: false,
            ahead: None,
        }
    }

    /// Respects quotes from here on, and leaves room in a block for some tens of rows of a wide table.
    pub fn expect_csv(&mut self, separator: u8, n_columns: usize) {
        self.separator = Some(separator);
        self.block_bytes = n_columns.saturating_mul(256).clamp(BLOCK_BYTES, 16 * BLOCK_BYTES);
    }

    /// The next rows, which stay to be read.
    pub fn head(&mut self) -> Result<&[u8]> {
        let end = self.fill_rows()?;
        Ok(&self.buffer[..end])
    }

    /// Drops everything before the line of this number.
    pub fn skip_to(&mut self, line: u64) -> Result<()> {
        while self.line < line {
            let n_lines = (line - self.line) as usize;
            let Some(end) = memchr_iter(b'\n', self.head()?).take(n_lines).last() else { break };
            self.split_off(end + 1);
        }
        Ok(())
    }

    /// Parses the next wave of blocks while it reads the one after. The result is empty at the end.
    pub fn map<T: Send>(&mut self, parse: impl Fn(Block) -> Result<T> + Sync) -> Result<Vec<T>> {
        // The first wave is one block: columns of unknown kind are slow to parse, and it settles most.
        let wave = take(&mut self.ahead).unwrap_or_else(|| self.read_wave(1))?;
        let parse_all = || wave.into_par_iter().with_max_len(1).map(&parse).collect::<Vec<_>>();
        let (ahead, parsed) = rayon::join(|| self.read_wave(WAVE), parse_all);
        self.ahead = Some(ahead);
        parsed.into_iter().collect()
    }

    fn read_wave(&mut self, n_blocks: usize) -> Result<Vec<Block>> {
        let mut wave = Vec::new();
        while wave.len() < n_blocks {
            match self.fill_rows()? {
                0 => break,
                end => wave.push(self.split_off(end)),
            }
        }
        Ok(wave)
    }

    fn split_off(&mut self, end: usize) -> Block {
        let rest = self.buffer.split_off(end);
        let block = Block { bytes: replace(&mut self.buffer, rest), first_line: self.line };
        self.line += count_lines(&block.bytes);
        block
    }

    /// Reads until the buffer holds a block, and gives the end of its last whole row.
    fn fill_rows(&mut self) -> Result<usize> {
        let mut size = self.block_bytes;
        loop {
            self.fill(size)?;
            if self.is_drained {
                return Ok(self.buffer.len());
            }
            let line_end = match self.separator {
                Some(separator) => quotes::last_row_end(&self.buffer, separator),
                None => memrchr(b'\n', &self.buffer),
            };
            match line_end {
                Some(end) => return Ok(end + 1),
                None if size >= MAX_ROW_MIB << 20 => {
                    return Err(Cause::LongRow(MAX_ROW_MIB).at_line(self.line));
                }
                None => size *= 2,
            }
        }
    }

    fn fill(&mut self, size: usize) -> Result<()> {
        let start = self.buffer.len();
        if self.is_drained || start >= size {
            return Ok(());
        }
        self.buffer.reserve_exact(size - start);
        let n_read = (&mut self.stream).take((size - start) as u64).read_to_end(&mut self.buffer)?;
        self.is_drained = n_read < size - start;
        self.unify_line_ends(start);
        if self.is_drained && self.buffer.last().is_some_and(|&byte| byte != b'\n') {
            self.buffer.push(b'\n');
        }
        Ok(())
    }

    /// Rewrites `\r\n` and `\r` as `\n` in the bytes from `start` on.
    fn unify_line_ends(&mut self, start: usize) {
        let after_return = replace(&mut self.ends_in_return, self.buffer.last() == Some(&b'\r'));
        if !after_return && memchr::memchr(b'\r', &self.buffer[start..]).is_none() {
            return;
        }
        let raw = self.buffer.split_off(start);
        let mut from = usize::from(after_return && raw.first() == Some(&b'\n'));
        for at in memchr_iter(b'\r', &raw) {
            self.buffer.extend(&raw[from..at]);
            self.buffer.push(b'\n');
            from = at + 1 + usize::from(raw.get(at + 1) == Some(&b'\n'));
        }
        self.buffer.extend(&raw[from..]);
    }
}

pub(crate) fn count_lines(bytes: &[u8]) -> u64 {
    memchr_iter(b'\n', bytes).count() as u64
}
