//! Chooses the names of a recorded formula, so that none captures another.
//!
//! A function keeps columns, parameters and its own values apart, but a formula has one set of names for all.
//! Callers know columns and parameters by name, so those keep theirs, and the other definitions give way.

use std::collections::{HashMap, HashSet};

use crate::error::LossError;
use crate::parameter::ParameterValue;

/// The score and the label.
const ARGUMENTS: [&str; 2] = ["f", "y"];
/// To define one of these says something about the loss, or hides a constant that numbers are printed as.
const RESERVED: [&str; 6] = ["predict", "domain", "outputs", "labels", "inf", "nan"];

/// The name that a part of a recorded function asks for.
#[derive(Debug)]
pub(crate) enum Wanted {
    None,
    Column(String),
    Parameter(String, ParameterValue),
    Definition(String),
}

/// The name that each part is defined under, if any. `directives` are the reserved names that the formula defines.
pub(crate) fn assign(wanted: &[&Wanted], directives: &[&str]) -> Result<Vec<Option<String>>, LossError> {
    let mut taken = public_names(wanted, directives)?;
    taken.extend(ARGUMENTS.into_iter().chain(RESERVED).map(String::from));
    // First come all that can have the name that they ask for, so that no substitute takes it from them.
    let mut names: Vec<Option<String>> = (wanted.iter())
        .map(|wanted| match wanted {
            Wanted::Parameter(name, _) => Some(name.clone()),
            Wanted::Definition(name) => taken.insert(name.clone()).then(|| name.clone()),
            Wanted::None | Wanted::Column(_) => None,
        })
        .collect();
    let mut suffixes: HashMap<&str, usize> = HashMap::new();
    for (wanted, slot) in wanted.iter().zip(&mut names) {
        let Wanted::Definition(name) = wanted else { continue };
        while slot.is_none() {
            let suffix = suffixes.entry(name).and_modify(|suffix| *suffix += 1).or_insert(2);
            *slot = Some(format!("{name}_{suffix}")).filter(|substitute| taken.insert(substitute.clone()));
        }
    }
    Ok(names)
}

/// The names of the columns and parameters, unless a formula could not tell one of them from something else.
fn public_names(wanted: &[&Wanted], directives: &[&str]) -> Result<HashSet<String>, LossError> {
    let refuse = |name: &str, problem: String| Err(LossError::Name { name: name.into(), problem });
    let mut columns = HashSet::new();
    for wanted in wanted {
        let Wanted::Column(name) = wanted else { continue };
        if ARGUMENTS.contains(&name.as_str()) || directives.contains(&name.as_str()) {
            return refuse(
                name,
                "has a meaning of its own in this loss, so give the column another name".into(),
            );
        }
        columns.insert(name.clone());
    }
    let mut defaults = HashMap::new();
    for wanted in wanted {
        let Wanted::Parameter(name, default) = wanted else { continue };
        if ARGUMENTS.contains(&name.as_str()) || RESERVED.contains(&name.as_str()) {
            return refuse(
                name,
                "has a meaning of its own in a loss, so give the parameter another name".into(),
            );
        }
        if columns.contains(name) {
            return refuse(name, "is both a column and a parameter; give the parameter another name".into());
        }
        default.check()?;
        if let Some(earlier) = defaults.insert(name.clone(), default) {
            return refuse(name, format!("is one parameter with two defaults, {earlier} and {default}"));
        }
    }
    Ok(columns.into_iter().chain(defaults.into_keys()).collect())
}
