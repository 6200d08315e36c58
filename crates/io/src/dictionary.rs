//! Rows as codes into their distinct values.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::hash::Hash;

use indexmap::IndexSet;
use rayon::slice::ParallelSliceMut;

use crate::{MISSING, Text};

/// One code a row, into levels in order of first appearance.
#[derive(Clone, Default)]
pub(crate) struct Dictionary<T = String> {
    pub codes: Vec<u32>,
    levels: IndexSet<T, foldhash::fast::RandomState>,
}

impl<T: Hash + Eq + Send> Dictionary<T> {
    pub fn n_levels(&self) -> usize {
        self.levels.len()
    }

    pub fn levels(&self) -> impl Iterator<Item = &T> {
        self.levels.iter()
    }

    /// Adds a row. Only a new level is copied.
    #[inline]
    pub fn push<Q>(&mut self, value: Option<&Q>)
    where
        Q: ?Sized + Hash + Eq + ToOwned<Owned = T>,
        T: Borrow<Q>,
    {
        let code = value.map_or(MISSING, |value| match self.levels.get_index_of(value) {
            Some(index) => index as u32,
            None => self.levels.insert_full(value.to_owned()).0 as u32,
        });
        self.codes.push(code);
    }

    pub fn append(&mut self, other: Self) {
        let new_codes: Vec<u32> =
            other.levels.into_iter().map(|level| self.levels.insert_full(level).0 as u32).collect();
        self.codes.extend(other.codes.iter().map(|&code| recode(code, &new_codes)));
    }

    /// The number of rows of each level.
    pub fn counts(&self) -> Vec<usize> {
        let mut counts = vec![0; self.levels.len()];
        for &code in self.codes.iter().filter(|&&code| code != MISSING) {
            counts[code as usize] += 1;
        }
        counts
    }

    /// The levels that pass `keep` in `order`, each with its old code, and the rows' codes into them.
    pub fn sorted(
        mut self,
        keep: impl Fn(&T) -> bool,
        order: impl Fn(&T, &T) -> Ordering + Sync,
    ) -> (Vec<u32>, Vec<(usize, T)>) {
        let mut new_codes = vec![MISSING; self.levels.len()];
        let mut levels: Vec<_> = self.levels.into_iter().enumerate().filter(|(_, l)| keep(l)).collect();
        levels.par_sort_unstable_by(|a, b| order(&a.1, &b.1));
        for (new, (old, _)) in levels.iter().enumerate() {
            new_codes[*old] = new as u32;
        }
        self.codes.iter_mut().for_each(|code| *code = recode(*code, &new_codes));
        (self.codes, levels)
    }
}

impl Dictionary {
    /// The codes of the cells, if every one is empty or a known level.
    pub fn look_up<'a>(&self, cells: impl Iterator<Item = &'a str>) -> Option<Vec<u32>> {
        let mut codes = Vec::with_capacity(cells.size_hint().0);
        for cell in cells {
            codes.push(if cell.is_empty() { MISSING } else { self.levels.get_index_of(cell)? as u32 });
        }
        Some(codes)
    }

    pub fn into_text(self, is_missing: impl Fn(&str) -> bool) -> Text {
        let (codes, levels) = self.sorted(|level| !is_missing(level), String::cmp);
        Text { codes, levels: levels.into_iter().map(|(_, level)| level).collect() }
    }
}

impl<S: AsRef<str>> FromIterator<Option<S>> for Dictionary {
    fn from_iter<I: IntoIterator<Item = Option<S>>>(cells: I) -> Self {
        let cells = cells.into_iter();
        let mut dictionary = Self { codes: Vec::with_capacity(cells.size_hint().0), ..Self::default() };
        cells.for_each(|cell| dictionary.push(cell.as_ref().map(AsRef::<str>::as_ref)));
        dictionary
    }
}

fn recode(code: u32, new_codes: &[u32]) -> u32 {
    new_codes.get(code as usize).copied().unwrap_or(MISSING)
}
