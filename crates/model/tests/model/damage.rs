//! Binary files that are damaged, forged, or from a later release. They are changed as docs/model-format.md lays them out.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use lossmith_base::random::Key;
use lossmith_model::{Classes, Effect, Linear, Model, Opaque, Rule, Stored, Term};
use twox_hash::XxHash64;

use crate::support::*;

const VERSION_AT: usize = 12;
const HEADER: usize = 32;

thread_local!(static ALLOCATED: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: the system's allocator does all the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get().wrapping_add(layout.size()));
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: likewise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn small() -> Stored {
    let first = tree(Key(5), 9);
    let linear =
        Term::Linear(Linear { intercept: 0.0, effects: vec![Effect::Line { slope: 1.0, centre: 0.0 }] });
    let trees = [with_values(&first, Key(0)), first, tree(Key(6), 0)].map(Term::Tree);
    let terms = trees.into_iter().chain([linear]).collect();
    Stored { checkpoint: Some(Opaque::new(&"state")), ..stored(2, terms) }
}

fn body(stored: &Stored) -> Vec<u8> {
    rmp_serde::to_vec_named(stored).unwrap()
}

/// A file whose header vouches for any body.
fn sealed(body: &[u8]) -> Vec<u8> {
    let (length, checksum) = (body.len() as u64, XxHash64::oneshot(0, body));
    [
        b"\x89lossmith\r\n\n",
        &lossmith_model::FORMAT_VERSION.to_le_bytes()[..],
        &length.to_le_bytes(),
        &checksum.to_le_bytes(),
        body,
    ]
    .concat()
}

fn replaced(bytes: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let at = bytes.windows(old.len()).position(|window| window == old).unwrap();
    [&bytes[..at], new, &bytes[at + old.len()..]].concat()
}

#[track_caller]
fn assert_refused(file: &[u8], cause: &str) {
    let message = Model::from_bytes(file).map(drop).unwrap_err().to_string();
    assert!(message.starts_with("not a usable lossmith model") && message.contains(cause), "{message}");
}

#[test]
fn every_cut_and_every_changed_byte_is_noticed() {
    let file = Model::new(small()).unwrap().to_bytes();
    assert_eq!(file, sealed(&body(&small())));
    for at in 0..file.len() {
        assert_refused(&file[..at], "cut short");
        let mut changed = file.clone();
        changed[at] ^= 1 << (at % 8);
        assert_refused(&changed, if at < HEADER { "" } else { "checksum" });
    }
    assert_refused(&[&file[..], b"\n"].concat(), "after its end");
    assert_refused(&replaced(&file, b"\r\n", b"\n"), "line ends");
    assert_refused(&replaced(&file, b"\n\n", b"\n\r\n"), "line ends");
    assert_refused(b"\x89PNG\r\n\x1a\n", "did not write");
    assert_refused(&[&file[..VERSION_AT], &[99, 0, 0, 0]].concat(), "version 99, from a newer");
}

#[test]
fn a_forged_model_fails_the_checks_of_any_model() {
    type Change = fn(&mut Stored);
    let changes: [(Change, &str); 9] = [
        (|stored| stored.terms.truncate(3), "last round"),
        (|stored| stored.labels = usize::MAX, "number of labels"),
        (|stored| stored.schema.features.truncate(1), "it reads feature"),
        (|stored| stored.schema.features[3].levels.truncate(1), "kind or levels"),
        (|stored| stored.loss.push('('), "in the loss"),
        // JSON cannot say these at all.
        (|stored| stored.jitter = f64::NAN, "not finite"),
        (|stored| stored.terms[0].scale(f64::NAN), "out of range"),
        (|stored| stored.terms[3].scale(f64::INFINITY), "not finite"),
        (
            |stored| {
                *stored = Stored {
                    classes: Some(Classes::Numbers(vec![0.0, f64::NAN])),
                    ..crate::support::stored(1, Vec::new())
                }
            },
            "not finite",
        ),
    ];
    for (change, cause) in changes {
        let mut stored = small();
        change(&mut stored);
        assert_refused(&sealed(&body(&stored)), cause);
    }
}

#[test]
fn forged_counts_and_indices_neither_panic_nor_take_much_memory() {
    let mut stored = small();
    stored.schema.features[3].levels.fill(String::new());
    let body = body(&stored);
    // A list, a map, bytes and text of 2^32 - 1 items, that number itself, and small values.
    let huge = [0xdd, 0xdf, 0xc6, 0xdb, 0xce].map(|marker| vec![marker, 255, 255, 255, 255]);
    let nested = [0xdd, 255, 255, 255, 255].repeat(500);
    let small = [0, 1, 5, 0x7f, 0x90, 0xc0].map(|byte| vec![byte]);
    let mut opened = 0;
    for at in 0..body.len() {
        for forged in huge.iter().chain(&small).chain([&nested]) {
            let file = sealed(&[&body[..at], forged, &body[at + 1..]].concat());
            ALLOCATED.set(0);
            let model = Model::from_bytes(file);
            assert!(ALLOCATED.get() < 20 << 20, "{} bytes, with {:x} at {at}", ALLOCATED.get(), forged[0]);
            if let Ok(model) = model {
                let _ = model.row_predictor().predict(&[0.5, f64::NAN, 0.1, 7.0]);
                Model::from_json(model.to_json()).unwrap();
                opened += 1;
            }
        }
    }
    assert!(opened > 100);
}

#[test]
fn a_few_bytes_do_not_stand_for_a_copy_of_many_levels() {
    let stump = changed(&tree(Key(0), 1), |node| {
        if let Some(branch) = &mut node.branch {
            (branch.feature, branch.missing_left) = (3, false);
            branch.rule = Rule::OneOf((0..LEVELS).collect());
        }
    });
    let leaf = changed(&tree(Key(0), 0), |node| node.value = 0.0);
    let body = body(&stored(1, [stump, leaf.clone(), leaf].map(Term::Tree).to_vec()));
    // The first leaf goes, so that the second, which has only its value, follows the stump.
    let starts: Vec<usize> = (0..body.len()).filter(|&at| body[at..].starts_with(b"\x81\xa4tree")).collect();
    let forged =
        replaced(&[&body[..starts[1]], &body[starts[2]..]].concat(), b"\xa5terms\x93", b"\xa5terms\x92");
    assert_refused(&sealed(&forged), "term 1: a tree lacks its splits");

    // A fifth feature that is like `shop`.
    let forged = replaced(&body, b"\xa8features\x94", b"\xa8features\x95");
    assert_refused(&sealed(&replaced(&forged, b"\xa4rest", b"\xc0\xa4rest")), "feature 4");
}

#[test]
fn fields_of_a_later_release_are_skipped() {
    let later = [b"\xa5later", &rmp_serde::to_vec(&[[0.5, 1.5]]).unwrap()[..]].concat();
    let body = body(&small());
    // One more entry in the map of the model, which counts them in its third byte, and in that of a tree.
    let with_field = [&body[..2], &[body[2] + 1], &later, &body[3..]].concat();
    let in_tree = replaced(&with_field, b"\xa4tree\x84", &[b"\xa4tree\x85", &later[..]].concat());
    assert_eq!(Model::from_bytes(sealed(&in_tree)).unwrap().to_bytes(), sealed(&body));
}

#[test]
fn no_state_of_a_checkpoint_keeps_a_file_from_opening() {
    for state in [b"{\"a\":1}", b"[[[[[[[", b"\xff\xfe\0\0\0\0\0"] {
        let file = sealed(&replaced(&body(&small()), b"\"state\"", state));
        let model = Model::from_bytes(&file).unwrap();
        assert_eq!(model.to_bytes(), file);
        assert_eq!(Model::from_json(model.to_json()).unwrap().terms(), small().terms);
    }
}
