//! Labels and columns that are shares, flags or levels.

use lossmith_check::Verdict::{Exact, Wrong};

use crate::{assert_exact, assert_finds, check, checker, gradient};

const LOG_LOSS: &str = "p = sigmoid(f); -y*log(p) - (1 - y)*log(1 - p)";

#[test]
fn a_share_is_probed_between_its_ends() {
    for (loss, claim) in [
        ("r = f - y; w*r^2 + (1 - w)*r^4", "2*W*r + 4*(1 - w)*r^3"),
        ("r = f - y; (1 - w)*r^2", "2*(1 - W)*r"),
        ("r = f - y; where(w > 0, 1 - w, 1)*r^2", "2*(1 - (w > 0)*W)*r"),
        ("r = f - y; r^2 + mean((1 - w)*f)", "2*r + 1 - W"),
    ] {
        for domain in ["", "domain = 0 <= w <= 1; "] {
            let loss = format!("{domain}{loss}");
            assert_finds(&gradient(&loss, &claim.replace('W', "w")), Exact, "");
            assert_finds(&gradient(&loss, &claim.replace('W', "w^2")), Wrong, "right where w is 0 or 1");
        }
    }
    assert_finds(&gradient(LOG_LOSS, "p - y^2"), Wrong, "add `domain = y == 0 or y == 1`");
    assert_finds(&gradient(&format!("domain = y == 0 or y == 1; {LOG_LOSS}"), "p - y^2"), Exact, "");
    assert_eq!(gradient("abs(1 - w)*(f - y)^2/2", "(1 - w)*(f - y)").verdict, Wrong);
}

#[test]
fn derivatives_that_branch_on_a_share_take_it_for_a_flag() {
    let tests: [fn(f64) -> bool; 3] = [|y| y == 1.0, |y| y != 0.0, |y| y > 0.5];
    for is_one in tests {
        let derivatives = |f: f64, y: f64| (1.0 / (1.0 + (-f).exp()) - f64::from(is_one(y)), 0.25);
        let report = checker(LOG_LOSS).function(derivatives).unwrap();
        assert!(report.ok && report.notes[0].contains("from the derivatives, `y` was taken"), "{report}");
        assert!(!checker(&format!("domain = 0 <= y <= 1; {LOG_LOSS}")).function(derivatives).unwrap().ok);
        assert!(
            !checker(LOG_LOSS).rows(vec![vec![0.0, 0.3]], vec![], None).function(derivatives).unwrap().ok
        );
    }
    assert_finds(&gradient(LOG_LOSS, "s = 2*y - 1; -s*sigmoid(-s*f)"), Exact, "");
}

#[test]
fn a_domain_of_fractions_outweighs_a_guess() {
    for (loss, claim) in [
        ("domain = 0 <= y <= 1; softplus((1 - 2*y)*f)", "sigmoid(f) - y"),
        ("domain = 0 <= w <= 1; where(w > 0.5, 2, 1)*(f - y)^2/2", "(1 + w)*(f - y)"),
        ("domain = -1 <= y <= 1; exp(-y*f)", "-exp(-y*f)*sign(y)"),
    ] {
        assert_eq!(gradient(loss, claim).verdict, Wrong, "{loss}");
    }
}

#[test]
fn labels_that_lie_strictly_within_a_range_are_found() {
    for (loss, centre) in [
        ("(f - logit(y))^2/2", "log(y/(1 - y))"),
        ("(f - log(y/(1 - y)))^2/2", "logit(y)"),
        ("s = 2*y - 1; (f - log((1 + s)/(1 - s)))^2/2", "logit(y)"),
        ("(f - logit((y - 40)/2))^2/2", "log((y - 40)/(42 - y))"),
        ("domain = 200 < y < 300; (f - y)^2/2", "y"),
    ] {
        assert_exact(loss, &check(loss, &format!("f - {centre}"), "1"));
        assert_eq!(gradient(loss, &format!("f - 1.001*{centre}")).verdict, Wrong, "{loss}");
    }
    let coupled = "(f - logit(y))^2/2 + mean(f)^2";
    assert_finds(&gradient(coupled, "f - logit(y) + 2*mean(f)"), Exact, "");
    assert_eq!(gradient(coupled, "f + logit(y) + 2*mean(f)").verdict, Wrong);
}

#[test]
fn a_guess_leaves_no_branch_out() {
    for (loss, claim) in [
        ("where(y == 0, f^2, where(y == 1, (f - 1)^2, (f - logit(y))^2))", "2*(f - y)"),
        ("where(y == 1, (f - 1)^2, (f - logit(y))^2)", "2*(f - y)"),
        ("where(c == 0, 1, where(c == 1, 2, 7))*(f - y)^2/2", "min(c + 1, 3)*(f - y)"),
        ("(1 + (c == 1) + (c > 10))*(f - y)^2/2", "(1 + (c == 1))*(f - y)"),
    ] {
        assert_eq!(gradient(loss, claim).verdict, Wrong, "{loss}");
    }
}

#[test]
fn a_row_has_one_level_of_a_column() {
    let loss = "where(area == 'north', 2, where(area == 'south', 3, 1))*(f - y)^2/2";
    assert_finds(&gradient(loss, "(1 + (area == 'north') + 2*(area == 'south'))*(f - y)"), Exact, "");
    assert_finds(&gradient(loss, "(1 + (area == 'north'))*(f - y)"), Wrong, r#"area == "south""#);
    let unknown = checker(loss).formulas("(area == 'east')*f", None).unwrap_err();
    assert_eq!(unknown.to_string(), r#"the gradient reads `area == "east"`, which the loss does not"#);
    let by_group = "mean((sex == 'F')*f, by=sex)^2";
    assert_finds(&gradient(by_group, "2*(sex == 'F')*mean(f, by=sex)"), Exact, "");
}
