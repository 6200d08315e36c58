//! Writes one module for each page, with the page as its documentation.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-env-changed=LOSSMITH_MANUAL");
    let root = env::var_os("LOSSMITH_MANUAL")
        .map_or(Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."), PathBuf::from);
    println!("cargo::rerun-if-changed={}", root.join("docs").display());
    let mut pages = vec![root.join("README.md")];
    for entry in fs::read_dir(root.join("docs"))? {
        pages.push(entry?.path());
    }
    let mut modules = String::new();
    for page in pages.iter().filter(|page| page.extension().is_some_and(|extension| extension == "md")) {
        let name = page.file_stem().unwrap_or_default().to_string_lossy().to_lowercase().replace('-', "_");
        modules += &format!("#[doc = include_str!({page:?})]\nmod page_{name} {{}}\n");
    }
    fs::write(Path::new(&env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR")).join("pages.rs"), modules)
}
