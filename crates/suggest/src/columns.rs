//! Which of a table's columns a name means.

use std::collections::{HashMap, HashSet};

/// The position among `given` of each of the `wanted` names.
///
/// A name that is not there matches one that differs only in case or surrounding spaces, if that is the only such
/// name on either side.
///
/// ```
/// use lossmith_suggest::match_columns;
///
/// assert_eq!(match_columns(&["age", "city"], &["City ", "age", "AGE"]), [Some(1), Some(0)]);
/// assert_eq!(match_columns(&["age"], &["Age", "AGE"]), [None]);
/// assert_eq!(match_columns(&["x", "X"], &["x"]), [Some(0), None]);
/// assert_eq!(match_columns(&["Age", "AGE"], &["age"]), [None, None]);
/// ```
pub fn match_columns(wanted: &[impl AsRef<str>], given: &[impl AsRef<str>]) -> Vec<Option<usize>> {
    let given = || given.iter().map(AsRef::as_ref).enumerate();
    let exact: HashMap<&str, usize> = given().rev().map(|(at, name)| (name, at)).collect();
    let mut found: Vec<_> = wanted.iter().map(|name| exact.get(name.as_ref()).copied()).collect();
    if found.iter().all(Option::is_some) {
        return found;
    }

    let plain = |name: &str| name.trim().to_lowercase();
    let distinct: HashSet<&str> = wanted.iter().map(AsRef::as_ref).collect();
    // By plain spelling: how many names still lack a column, and the columns that are still free.
    let mut alike: HashMap<String, (usize, Vec<usize>)> = HashMap::new();
    for name in distinct.iter().filter(|name| !exact.contains_key(*name)) {
        alike.entry(plain(name)).or_default().0 += 1;
    }
    for (at, name) in given().filter(|(_, name)| !distinct.contains(name)) {
        alike.entry(plain(name)).or_default().1.push(at);
    }
    for (found, name) in found.iter_mut().zip(wanted).filter(|(found, _)| found.is_none()) {
        if let (1, free) = &alike[&plain(name.as_ref())]
            && free.len() == 1
        {
            *found = Some(free[0]);
        }
    }
    found
}
