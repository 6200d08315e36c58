//! The shell blocks of each page run as they stand, one after the other.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::support::Folder;

fn pages() -> Vec<PathBuf> {
    let root = env::var_os("LOSSMITH_MANUAL")
        .map_or(Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."), PathBuf::from);
    let manual = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let is_page = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "md");
    manual.filter(is_page).chain([root.join("README.md")]).collect()
}

/// Each fenced block's first line and its code.
fn blocks(page: &Path) -> Vec<(String, String)> {
    let text = format!("\n{}", fs::read_to_string(page).unwrap());
    let fenced = text.split("\n```").skip(1).step_by(2);
    fenced.map(|block| block.split_once('\n').unwrap()).map(|(tag, code)| (tag.into(), code.into())).collect()
}

#[test]
fn every_block_is_in_a_language_that_is_run_or_is_marked() {
    for page in pages() {
        for (tag, code) in blocks(&page) {
            let known = ["rust", "python", "sh", "text", "json", "toml", "mermaid"].contains(&tag.as_str());
            assert!(known || tag.ends_with(" ignore"), "{}: ```{tag}\n{code}", page.display());
        }
    }
}

#[test]
fn the_shell_blocks_run() {
    let binary = Path::new(env!("CARGO_BIN_EXE_lossmith"));
    let path = format!("{}:{}", binary.parent().unwrap().display(), env::var("PATH").unwrap());
    let (mut pages_run, mut failures) = (0, Vec::new());
    for page in pages() {
        let script: Vec<_> =
            blocks(&page).into_iter().filter(|(tag, _)| tag == "sh").map(|it| it.1).collect();
        if script.is_empty() {
            continue;
        }
        let folder = Folder::new();
        folder.write("new.csv", "area,age,city\n80,12,Ulm\n120,3,Bonn\n");
        folder.ok("train houses.csv --target price --n-estimators 10 -o model.json");
        let mut shell = Command::new("bash");
        shell.args(["-eux", "-o", "pipefail", "-c", &script.join("\n")]);
        let output = shell.env("PATH", &path).current_dir(folder.path("")).output().unwrap();
        if !output.status.success() {
            failures.push(format!("{}\n{}", page.display(), String::from_utf8_lossy(&output.stderr)));
        }
        pages_run += 1;
    }
    assert!(pages_run > 0 && failures.is_empty(), "{}", failures.join("\n"));
}
