//! Reads a file and prints how each column was read, with its first values.
//!
//! `cargo run -p lossmith-io --example read_table -- FILE [--stream]`

use std::error::Error;
use std::io::{Write, stdout};
use std::process::ExitCode;
use std::time::Instant;

use lossmith_io::{ReadOptions, Reader, Table, Values};

const SHOWN_ROWS: usize = 10;

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

fn run() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: read_table FILE [--stream]")?;
    let start = Instant::now();
    let mut reader = Reader::open(path, &ReadOptions::default())?;
    if std::env::args_os().nth(2).is_some_and(|flag| flag == "--stream") {
        let n_rows = reader.try_fold(0, |n_rows, batch| batch.map(|batch| n_rows + batch.n_rows()))?;
        report_cost(start);
        return Ok(writeln!(stdout(), "{n_rows} rows")?);
    }
    let table = reader.read_all()?;
    report_cost(start);
    table.notes().iter().for_each(|note| eprintln!("note: {note}"));
    Ok(print(&table, stdout().lock())?)
}

/// Prints the time taken and, on Linux, the peak memory.
fn report_cost(start: Instant) {
    let seconds = start.elapsed().as_secs_f64();
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = status.lines().find(|line| line.starts_with("VmHWM")).unwrap_or_default();
    eprintln!("read in {seconds:.4} s {peak}");
}

fn print(table: &Table, mut output: impl Write) -> std::io::Result<()> {
    writeln!(output, "{} rows", table.n_rows())?;
    let shown = 0..table.n_rows().min(SHOWN_ROWS);
    for column in table.columns() {
        write!(output, "{} ({column}): ", column.name())?;
        match column.values() {
            Values::Numbers(numbers) => writeln!(output, "{:?}", &numbers[shown.clone()])?,
            Values::Text(text) => {
                let cells: Vec<&str> = shown.clone().map(|row| text.get(row).unwrap_or_default()).collect();
                writeln!(output, "{cells:?}")?;
            }
        }
    }
    if let Some(sparse) = table.sparse() {
        writeln!(output, "{} sparse columns, {} entries", sparse.n_columns, sparse.values.len())?;
    }
    Ok(())
}
