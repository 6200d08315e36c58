//! A folder to run commands in, and small tables.

use std::process::{Command, Output};

use lossmith::Model;
use lossmith::synthetic::Random;
use tempfile::TempDir;

pub struct Folder(TempDir);

impl Folder {
    /// A folder with `houses.csv`, in which `price` follows `area` and `city`.
    pub fn new() -> Self {
        let (folder, mut random) = (Self(TempDir::new().unwrap()), Random::new(0));
        folder.table("houses.csv", "area,age,city,price", 300, |row| {
            let (area, (city, extra)) =
                (random.uniform(30.0, 200.0).round(), [("Bonn", 0.0), ("Ulm", 90.0)][row % 2]);
            format!("{area},{},{city},{:.1}", row % 37, random.normal(2.0 * area + extra, 5.0))
        });
        folder
    }

    pub fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
    }

    pub fn table(&self, name: &str, header: &str, rows: usize, row: impl FnMut(usize) -> String) {
        let lines: Vec<String> = (0..rows).map(row).collect();
        self.write(name, &format!("{header}\n{}\n", lines.join("\n")));
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn model(&self, name: &str) -> Model {
        Model::load(self.path(name)).unwrap()
    }

    /// The arguments are split at spaces, except within single quotes.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_lossmith"));
        for (at, part) in line.split('\'').enumerate() {
            command.args(if at % 2 == 1 { vec![part] } else { part.split_whitespace().collect() });
        }
        command.current_dir(self.0.path()).env("TMPDIR", self.0.path());
        command
    }

    /// The standard output and standard error of a command that must end with this status.
    pub fn run(&self, line: &str, status: i32) -> (String, String) {
        let Output { status: found, stdout, stderr } = self.command(line).output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(found.code(), Some(status), "lossmith {line}\n{stderr}");
        (stdout, stderr)
    }

    /// The result of a command that must succeed.
    pub fn ok(&self, line: &str) -> String {
        self.run(line, 0).0
    }

    pub fn json(&self, line: &str) -> serde_json::Value {
        serde_json::from_str(&self.ok(line)).unwrap()
    }

    /// Asserts that a command is refused, with this in its message and no result.
    pub fn refuses(&self, line: &str, cause: &str) {
        let (result, messages) = self.run(line, 2);
        let error = messages.split_once("error:").unwrap().1;
        assert!(result.is_empty() && error.contains(cause), "lossmith {line}\n{result}{messages}");
    }
}

/// One column of plain CSV, without its header.
pub fn cells<'a>(csv: &'a str, name: &str) -> Vec<&'a str> {
    let mut rows = csv.lines().map(|line| line.split(','));
    let at = rows
        .next()
        .unwrap()
        .position(|other| other == name)
        .unwrap_or_else(|| panic!("no {name} in {csv:.99}"));
    rows.map(|mut row| row.nth(at).unwrap()).collect()
}

pub fn numbers(csv: &str, name: &str) -> Vec<f64> {
    cells(csv, name).iter().map(|cell| cell.parse().unwrap()).collect()
}

pub fn mean_gap(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).sum::<f64>() / a.len() as f64
}
