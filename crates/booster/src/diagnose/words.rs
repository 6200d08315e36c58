//! A diagnosis in words.

use std::fmt;

use super::{Diagnosis, Flat, ScoreShape};
use crate::text::{number, percent};

impl Diagnosis {
    /// The findings, each as a heading and a sentence.
    pub fn findings(&self) -> Vec<(String, String)> {
        let mut findings = Vec::new();
        for prediction in &self.predictions {
            let heading = |heading: &str| match self.predictions.len() {
                1 => heading.to_owned(),
                _ => format!("{}: {heading}", prediction.name),
            };
            findings.push((heading("estimates"), prediction.estimates.clone()));
            findings.push((heading("best constant"), number(prediction.best_constant)));
        }
        findings.push(("mean loss there".into(), number(self.mean_loss)));
        for score in &self.scores {
            let heading = |heading: &str| match self.scores.len() {
                1 => heading.to_owned(),
                _ => format!("{}: {heading}", score.name),
            };
            findings.push((heading("convex"), convexity(score).into()));
            findings.push((heading("no slope"), flatness(score)));
            findings.push((heading("domain"), interval(&score.name, score.domain[0], score.domain[1])));
        }
        findings
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let findings = self.findings();
        let width = findings.iter().map(|(heading, _)| heading.chars().count()).max().unwrap_or(0);
        let lines: Vec<String> =
            findings.iter().map(|(heading, text)| format!("{heading:width$}  {text}")).collect();
        out.write_str(&lines.join("\n"))
    }
}

fn convexity(score: &ScoreShape) -> &'static str {
    match score.is_convex {
        Some(true) => "yes",
        Some(false) if score.has_jumps => "no: it has jumps",
        Some(false) => "no",
        None => "not judged, since rows are coupled",
    }
}

fn flatness(score: &ScoreShape) -> String {
    let of_row = |flat: &[Flat]| {
        let intervals: Vec<String> =
            flat.iter().map(|flat| interval(&score.name, flat.from, flat.to)).collect();
        format!("for {}, {}", flat[0].label, intervals.join(" and "))
    };
    let mut parts: Vec<String> = score.flat.chunk_by(|a, b| a.label == b.label).map(of_row).collect();
    if score.stranded > 0.0 {
        parts.push(format!("at the best constant, {} of rows have none", percent(score.stranded)));
    }
    match parts.is_empty() {
        true if score.is_convex.is_none() => "not judged".into(),
        true => "only where a row's loss is least".into(),
        false => parts.join("; "),
    }
}

fn interval(name: &str, low: f64, high: f64) -> String {
    match (low.is_finite(), high.is_finite()) {
        (false, false) => format!("any {name}"),
        (true, false) => format!("{name} > {}", number(low)),
        (false, true) => format!("{name} < {}", number(high)),
        (true, true) => format!("{} < {name} < {}", number(low), number(high)),
    }
}
