//! The values of the catalogue.

use lossmith_losses::{Loss, Shape, catalogue};

use crate::{assert_close, evaluate, program};

#[test]
fn every_entry_reads_back_as_the_same_loss() {
    for entry in catalogue::entries() {
        let (loss, read) = (entry.loss(), Loss::new(&entry.formula()).unwrap());
        assert_eq!((loss.name(), read.name()), (Some(entry.name), None));
        assert_eq!(loss.is_classification(), read.is_classification());
        let labels = if entry.name == "aft" { 2 } else { 1 };
        read.program(Shape { labels, classes: read.is_classification().then_some(2) }).unwrap();
    }
}

#[test]
fn the_manual_lists_every_entry() {
    let page = include_str!("../../../../docs/catalogue.md");
    assert_eq!(catalogue::names().find(|name| !page.contains(&format!("| `{name}` |"))), None);
}

/// The references are from `scipy.stats`.
#[test]
fn likelihoods_are_normalised() {
    for (name, row, expected) in [
        ("normal", &[1.0, 0.5, 3.0][..], 2.1546974155475573),
        ("student_t", &[1.0, 0.5, 3.0], 2.2639834718072835),
        ("negative_binomial", &[0.5, 3.0], 2.3963079367204267),
        ("zero_inflated_poisson", &[0.5, -1.0, 0.0], 0.892767576781425),
        ("zero_inflated_poisson", &[0.5, -1.0, 3.0], 2.253742427446406),
        ("zero_inflated_lognormal", &[0.5, 0.0, -1.0, 3.0], 2.5099808454632413),
        ("aft", &[0.5, 3.0, 3.0], 2.1967191579450183),
        ("aft", &[0.5, 2.0, 3.0], 1.9057832559748409),
        ("aft", &[0.5, 0.0, 3.0], 0.321191604044909),
        ("aft", &[0.5, 1e20, f64::INFINITY], 1042.2170390426966),
    ] {
        let labels = if name == "aft" { 2 } else { 1 };
        assert_close(&evaluate(&program(name, labels, None), row)[..1], &[expected]);
    }
}

#[test]
fn deviances_are_zero_at_the_label() {
    for name in ["poisson", "gamma", "tweedie"] {
        assert_close(&evaluate(&program(name, 1, None), &[3_f64.ln(), 3.0]), &[0.0, 3.0]);
    }
}

#[test]
fn a_negative_binomial_with_a_huge_dispersion_is_poisson() {
    let loss = Loss::new("negative_binomial").unwrap().with_parameter("dispersion", 1e12).unwrap();
    for y in [0.0, 1.0, 6.0] {
        let poisson = evaluate(&program("exp(f) - y*f + lgamma(y + 1)", 1, None), &[0.7, y]);
        assert_close(&evaluate(&program(loss.formula(), 1, None), &[0.7, y])[..1], &poisson[..1]);
    }
}

#[test]
fn quantiles_do_not_cross() {
    assert_eq!(evaluate(&program("multi_quantile", 1, None), &[3.0, -1.0, 2.0, 0.0])[1..], [-1.0, 2.0, 3.0]);
}

#[test]
fn ordinal_probabilities_add_up_and_match_the_loss() {
    for y in 0..4 {
        let found = evaluate(&program("ordinal", 1, Some(4)), &[0.4, y as f64]);
        assert_close(&[found[1..].iter().sum(), (-found[0]).exp()], &[1.0, found[1 + y]]);
    }
}

#[test]
fn survival_with_an_event_column_is_the_same_likelihood() {
    let loss = Loss::new("aft").unwrap().with_parameter("scale", 2.0).unwrap();
    let (bounds, events) = (program(loss.formula(), 2, None), program(loss.for_labels(1).formula(), 1, None));
    assert_close(&evaluate(&events, &[0.5, 3.0, 1.0]), &evaluate(&bounds, &[0.5, 3.0, 3.0]));
    assert_close(&evaluate(&events, &[0.5, 3.0, 0.0]), &evaluate(&bounds, &[0.5, 3.0, f64::INFINITY]));
}
