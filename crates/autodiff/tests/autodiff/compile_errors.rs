//! What the compiler says of common mistakes. Only this crate's own words are looked for, not the compiler's.

use std::cmp::Reverse;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

/// The compiler's complaints about `code`, if it has any.
fn errors(library: &Path, code: &str) -> Option<String> {
    let mut compiler = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
        .args(["-", "--edition=2024", "--crate-type=lib", "--emit=metadata", "-Awarnings"])
        .args(["--out-dir", env!("CARGO_TARGET_TMPDIR")])
        .arg(format!("--extern=lossmith_autodiff={}", library.display()))
        .arg(format!("-Ldependency={}", library.parent().unwrap().display()))
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    write!(compiler.stdin.take().unwrap(), "use lossmith_autodiff::{{Expr, Real}};\n{code}").unwrap();
    let output = compiler.wait_with_output().unwrap();
    (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into_owned())
}

/// The latest build of this crate that the compiler can read. Cargo keeps it beside the test.
fn library() -> PathBuf {
    let folder = fs::read_dir(env::current_exe().unwrap().parent().unwrap()).unwrap();
    let mut builds: Vec<PathBuf> = folder.map(|entry| entry.unwrap().path()).collect();
    builds.retain(|path| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.starts_with("liblossmith_autodiff-") && name.ends_with(".rlib")
    });
    builds.sort_by_key(|path| Reverse(path.metadata().unwrap().modified().unwrap()));
    let right = "fn loss<T: Real>(f: T, y: T) -> T { f.less(y).select(1.0 - f, y) }";
    builds.into_iter().find(|build| errors(build, right).is_none()).expect("right code compiles")
}

#[test]
fn mistakes_are_refused_with_the_remedy() {
    const SELECT: &str = "compare_with_less_and_choose_with_select";
    let library = library();
    for (mistake, words) in [
        ("fn loss<T: Real>(f: T, y: T) -> T { if f < y { y - f } else { f - y } }", SELECT),
        ("fn loss<T: Real>(f: T, y: T) -> T { if y == 1.0 { f } else { -f } }", SELECT),
        ("fn loss<T: Real>(f: T, y: T) -> T { if (f - y).abs() >= 1.0 { f } else { y } }", SELECT),
        ("fn loss(f: Expr, y: Expr) -> Expr { if f < y { y - f } else { f - y } }", SELECT),
        ("fn loss(f: Expr, y: Expr) -> Expr { if y != 0.0 { f } else { -f } }", SELECT),
        ("fn loss<T: Real>(f: T) {} fn call() { loss(1.0_f32) }", "convert other numbers to `f64`"),
    ] {
        let message = errors(&library, mistake).unwrap_or_else(|| panic!("this compiles: {mistake}"));
        assert!(message.contains(words), "{message}");
    }
}
