//! The binary form holds every bit of a model, in few bytes.

use lossmith_base::random::Key;
use lossmith_model::{Classes, Effect, Linear, MAX_LEAVES, Model, Node, Rule, Storage, Stored, Term, Tree};

use crate::support::*;

/// JSON spells out every field with all its digits, and the sign of a zero.
fn assert_reads_back(model: &Model) {
    let (bytes, json) = (model.to_bytes(), model.to_json());
    assert!(Model::from_bytes(&bytes).unwrap().to_json() == json);
    assert!(Model::from_bytes(json).unwrap().to_bytes() == bytes);
}

/// The bytes that these trees add to a file.
fn size(outputs: usize, trees: impl IntoIterator<Item = Tree>) -> usize {
    model(outputs, trees).to_bytes().len() - model(outputs, []).to_bytes().len()
}

#[test]
fn trees_of_any_shape_read_back() {
    for seed in 0..8 {
        assert_reads_back(&model(3, mixed_trees(Key(seed), 60)));
    }
    assert_reads_back(&model(1, []));
    assert_reads_back(&model(1, [tree(Key(0), MAX_LEAVES - 1)]));
}

#[test]
fn what_a_tree_may_leave_out_reads_back_where_it_differs() {
    let plain = tree(Key(1), 200);
    let changes: [fn(&mut Node); 8] = [
        |node| node.cover = 7.0,
        |node| node.cover *= 2.0,
        |node| node.cover = -0.0,
        |node| node.value += 0.5,
        |node| node.value = -0.0,
        |node| node.branch.iter_mut().for_each(|branch| branch.gain = f64::INFINITY),
        |node| node.branch.iter_mut().filter(|b| b.feature < 3).for_each(|b| b.missing_left ^= true),
        |node| {
            node.branch
                .iter_mut()
                .filter(|b| b.rule == Rule::AtMost(0.0))
                .for_each(|b| b.rule = Rule::AtMost(0.0))
        },
    ];
    for change in changes {
        assert_reads_back(&model(1, [plain.clone(), changed(&plain, change), plain.clone()]));
    }
    for levels in [Vec::new(), (0..LEVELS).collect()] {
        let sets = changed(&plain, |node| {
            node.branch
                .iter_mut()
                .filter(|b| b.feature == 3)
                .for_each(|b| b.rule = Rule::OneOf(levels.clone()));
        });
        assert_reads_back(&model(2, [sets.clone(), sets]));
    }
}

#[test]
fn linear_terms_and_every_kind_of_feature_read_back() {
    let line = Effect::Line { slope: 0.1, centre: -3.0 };
    let effects = vec![line.clone(), line.clone(), line, Effect::Levels(vec![0.5; LEVELS as usize])];
    let (linear, tree) = (Term::Linear(Linear { intercept: 1.0, effects }), Term::Tree(tree(Key(2), 5)));
    let mut stored = stored(1, vec![tree.clone(), linear, tree]);
    let features = &mut stored.schema.features;
    features.extend([
        feature("twin", LEVELS),
        feature("f5", 0),
        feature("f7", 0),
        feature("f7 ", 0),
        feature("", 0),
    ]);
    features[6..].iter_mut().for_each(|info| info.storage = Some(Storage::Sparse { has_missing: true }));
    stored.schema.headers = vec!["3".into(); 9];
    for classes in
        [None, Some(Classes::Numbers(vec![0.0, 2.0])), Some(Classes::Text(vec!["0".into(), "2".into()]))]
    {
        assert_reads_back(&Model::new(Stored { classes, ..stored.clone() }).unwrap());
    }
}

#[test]
fn further_outputs_on_the_same_splits_take_little_but_their_values() {
    let first = tree(Key(3), 255);
    let round = (0..10).map(|output| with_values(&first, Key(output)));
    assert!(size(10, round) <= size(1, [first.clone()]) + 9 * (8 * 256 + 16));
}

/// XGBoost's UBJSON has ten arrays for a tree, which take 34 bytes a node.
#[test]
fn a_node_takes_at_most_half_of_what_xgboost_needs() {
    assert!(size(1, (0..20).map(|seed| tree(Key(seed), 255))) <= 20 * 511 * 34 / 2);
}

#[test]
fn single_leaves_and_plain_features_take_few_bytes() {
    assert!(size(1, (0..1000).map(|seed| tree(Key(seed), 0))) <= 1000 * 40);
    let mut wide = stored(1, Vec::new());
    wide.schema.features = (0..10_000).map(|at| feature(&format!("f{at}"), 0)).collect();
    assert!(Model::new(wide).unwrap().to_bytes().len() < 11_000);
}

#[test]
fn the_name_decides_what_is_saved_and_the_content_what_is_loaded() {
    let (folder, model) = (tempfile::tempdir().unwrap(), model(1, [tree(Key(4), 3)]));
    let (json, binary) = (model.to_json().into_bytes(), model.to_bytes());
    for (name, saved, other) in [
        ("m.json", &json, &binary),
        ("M.JSON", &json, &binary),
        ("m.lossmith", &binary, &json),
        ("m.json.old", &binary, &json),
        ("json", &binary, &json),
    ] {
        let path = folder.path().join(name);
        model.save(&path).unwrap();
        assert_eq!(&std::fs::read(&path).unwrap(), saved, "{name}");
        std::fs::write(&path, other).unwrap();
        assert_eq!(Model::load(&path).unwrap().terms(), model.terms());
    }
}
