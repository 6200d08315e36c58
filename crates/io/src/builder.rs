//! A column while its rows arrive.
//!
//! Cells become numbers at once where the column's kind and style say what they mean. Otherwise they wait
//! as text, until later rows or other columns settle it.

use std::collections::HashSet;
use std::mem::take;
use std::ops::Range;
use std::sync::Arc;

use crate::cell::{self, Missing, Style, date, number, short};
use crate::dictionary::Dictionary;
use crate::error::{Cause, Result, excerpt};
use crate::spill::{SpillFile, Spilled};
use crate::table::Places;
use crate::{
    Column, Decimal, Kind, LevelOrder, MAX_CLASSES, MISSING, ReadOptions, Text, Values, advice, infer,
};

/// The number of filled cells from which a column's kind is judged before the file ends.
const SAMPLE_SIZE: usize = 1000;

/// Consecutive rows of one column.
pub(crate) enum Piece {
    Numbers(Vec<f64>),
    Text(Dictionary),
    /// Text whose levels are all among the cells that wait, so that it needs no dictionary of its own.
    Codes(Vec<u32>),
}

/// What all columns of a file have in common.
pub(crate) struct Context {
    pub missing: Missing,
    /// Whether `1.234` has a decimal point unless the file shows otherwise.
    pub presume_point: bool,
    /// Whether the format has types, so that digits stored as text are meant as text.
    pub is_typed: bool,
}

#[derive(Default)]
pub(crate) struct ColumnBuilder {
    pub name: String,
    pub kind: Option<Kind>,
    is_kind_given: bool,
    pub style: Style,
    pub order: Option<LevelOrder>,
    /// Whether to keep the cells' spellings, because they may name classes.
    pub keeps_spellings: bool,
    /// The sample held words. Whether they are booleans or text is judged at the end, from all of them.
    looks_like_words: bool,
    /// Whether its numbers may leave memory.
    pub may_spill: bool,
    /// The rows that have done so. All other fields count rows from after these.
    spilled: Option<Spilled>,
    n_rows: usize,
    n_filled: usize,
    numbers: Vec<f64>,
    /// The cells that wait, from row `waiting_from` on.
    waiting: Dictionary,
    waiting_from: usize,
    written: Option<Text>,
}

impl ColumnBuilder {
    pub fn new(name: &str, options: &ReadOptions) -> Self {
        let is_target = options.targets.iter().any(|target| target == name);
        Self {
            name: name.to_owned(),
            kind: options.kinds.get(name).copied(),
            is_kind_given: options.kinds.contains_key(name),
            style: Style { decimal: options.decimal, currency: None, date_order: options.date_order },
            keeps_spellings: is_target,
            may_spill: options.spill && !is_target,
            ..Self::default()
        }
    }

    /// Parses the trimmed cells of a text file, or leaves them all as text if the meaning of any is open.
    pub fn parse<'a>(&self, cells: impl Iterator<Item = &'a str> + Clone, missing: &Missing) -> Piece {
        let numbers = || {
            let kind = self.kind.filter(|kind| matches!(kind, Kind::Number | Kind::Date))?;
            let mut numbers = Vec::with_capacity(cells.size_hint().0);
            for cell in cells.clone() {
                numbers.push(self.value(cell, kind, missing)?);
            }
            Some(Piece::Numbers(numbers))
        };
        let text = || match self.waiting.look_up(cells.clone()) {
            Some(codes) => Piece::Codes(codes),
            None => Piece::Text(cells.clone().map(|cell| (!cell.is_empty()).then_some(cell)).collect()),
        };
        if self.keeps_spellings { text() } else { numbers().unwrap_or_else(text) }
    }

    /// A faster [`ColumnBuilder::parse`] for a column of numbers, or `None` if the meaning of any cell is open. Most are
    /// short, and are read from their `spans` of the `text`. For the others, `cell` gives a row's trimmed cell.
    pub fn parse_numbers<'a>(
        &self,
        text: &[u8],
        spans: impl ExactSizeIterator<Item = Range<usize>>,
        cell: impl Fn(usize) -> &'a str,
        missing: &Missing,
    ) -> Option<Piece> {
        if self.kind != Some(Kind::Number) || self.keeps_spellings {
            return None;
        }
        let mark = self.style.decimal.map(|mark| if mark == Decimal::Point { b'.' } else { b',' });
        let mut numbers = short::parse_all(lossmith_base::simd::level(), text, spans, mark);
        let is_open = |number: f64| number.is_nan() | missing.may_be_added(number);
        if missing.has_added() || numbers.iter().fold(false, |any, number| any | number.is_nan()) {
            for (row, number) in numbers.iter_mut().enumerate().filter(|(_, number)| is_open(**number)) {
                *number = self.value(cell(row), Kind::Number, missing)?;
            }
        }
        Some(Piece::Numbers(numbers))
    }

    #[inline(always)]
    fn value(&self, cell: &str, kind: Kind, missing: &Missing) -> Option<f64> {
        if cell.is_empty() || missing.is_added(cell) {
            return Some(f64::NAN);
        }
        cell::parse(cell, kind, self.style).or_else(|| missing.in_numbers(cell).then_some(f64::NAN))
    }

    pub fn push(&mut self, piece: Piece) {
        match piece {
            Piece::Numbers(numbers) if self.n_rows == 0 && self.numbers.capacity() == 0 => {
                (self.n_rows, self.numbers) = (numbers.len(), numbers);
            }
            Piece::Numbers(numbers) => {
                self.numbers.resize(self.n_rows, f64::NAN);
                self.numbers.extend(numbers);
                self.n_rows = self.numbers.len();
            }
            Piece::Text(text) => {
                self.make_wait(&text.codes);
                self.waiting.append(text);
            }
            Piece::Codes(codes) => {
                self.make_wait(&codes);
                self.waiting.codes.extend(codes);
            }
        }
    }

    /// Makes room for these pieces at once.
    pub fn reserve(&mut self, pieces: &[Piece]) {
        let len = |piece: &Piece| if let Piece::Numbers(numbers) = piece { numbers.len() } else { 0 };
        if pieces.len() > 1 {
            self.numbers.reserve(pieces.iter().map(len).sum());
        }
    }

    /// Moves the rows so far to a file, if all are numbers by now.
    pub fn spill(&mut self, file: &Arc<SpillFile>) {
        if self.may_spill && self.waiting.codes.is_empty() && !self.numbers.is_empty() {
            self.spilled.get_or_insert_with(|| Spilled::new(file));
            self.move_to_spilled();
        }
    }

    /// If the file is out of room, the column comes back to memory for good. The file then goes, and frees its disk.
    fn move_to_spilled(&mut self) {
        let Some(mut spilled) = self.spilled.take() else { return };
        if spilled.push(&self.numbers) {
            (self.spilled, self.numbers) = (Some(spilled), Vec::new());
        } else {
            (self.may_spill, self.numbers) = (false, [spilled.to_vec(), take(&mut self.numbers)].concat());
        }
        self.n_rows = self.numbers.len();
    }

    /// Counts rows that are about to wait, and leaves gaps for the numbers that came since the last such.
    fn make_wait(&mut self, codes: &[u32]) {
        if self.waiting.codes.is_empty() {
            self.waiting_from = self.n_rows;
        }
        self.waiting.codes.resize(self.n_rows - self.waiting_from, MISSING);
        self.n_rows += codes.len();
        self.n_filled += codes.iter().filter(|&&code| code != MISSING).count();
    }

    /// Whether later rows may yet tell how to read these.
    pub fn needs_more_rows(&self) -> bool {
        match self.kind {
            None => !self.looks_like_words,
            Some(Kind::Number | Kind::Date) => self.waiting.n_levels() > 0 && !self.keeps_spellings,
            Some(_) => false,
        }
    }

    /// Learns the kind and the style from the cells that wait. `is_last` demands a kind.
    pub fn learn(&mut self, context: &Context, is_last: bool) {
        if self.kind.is_none() && (is_last || (self.n_filled >= SAMPLE_SIZE && !self.looks_like_words)) {
            match self.judge_kind(context) {
                Some(Kind::Text | Kind::Boolean) if !is_last => self.looks_like_words = true,
                None if is_last => self.kind = Some(Kind::Number),
                kind => self.kind = kind,
            }
        }
        let values = || self.waiting.levels().map(String::as_str).collect::<Vec<_>>();
        let style = &mut self.style;
        match self.kind {
            Some(Kind::Number) => {
                let values = values();
                style.currency = style.currency.or_else(|| values.iter().find_map(|v| number::currency(v)));
                style.decimal = style.decimal.or_else(|| infer::decimal(&values, style.currency));
            }
            Some(Kind::Date) => style.date_order = style.date_order.or_else(|| infer::date_order(&values())),
            _ => {}
        }
    }

    /// The kind of the cells that wait, unless all are missing.
    fn judge_kind(&self, context: &Context) -> Option<Kind> {
        let missing = &context.missing;
        let levels = || self.waiting.levels().map(String::as_str);
        if levels().all(|level| missing.in_text(level)) {
            return None;
        }
        let values: Vec<_> =
            levels().zip(self.waiting.counts()).filter(|(level, _)| !missing.in_numbers(level)).collect();
        if values.is_empty() {
            // Placeholders such as `None` have no numbers beside them, so far.
            return Some(Kind::Text);
        }
        let is_all_dates = || values.iter().all(|(value, _)| date::is_date(value));
        Some(match infer::kind(&values) {
            Kind::Date if !context.is_typed || is_all_dates() => Kind::Date,
            _ if context.is_typed => Kind::Text,
            // `None` beside `Yes` and `No` is a class of its own.
            Kind::Boolean if self.keeps_spellings && self.has_placeholders(missing) => Kind::Text,
            kind => kind,
        })
    }

    fn has_placeholders(&self, missing: &Missing) -> bool {
        self.waiting.levels().any(|level| missing.in_numbers(level) && !missing.in_text(level))
    }

    /// Turns the cells that wait into numbers, if their meaning is settled. Where the column does not show
    /// its own style it takes `shared`, that of the other columns. With `is_last`, doubt is an error.
    pub fn convert(
        &mut self,
        context: &Context,
        shared: Style,
        places: &Places,
        is_last: bool,
    ) -> Result<()> {
        let Some(kind @ (Kind::Number | Kind::Boolean | Kind::Date)) = self.kind else { return Ok(()) };
        self.keeps_spellings &= self.waiting.n_levels() <= MAX_CLASSES;
        if self.waiting.codes.is_empty() || (self.keeps_spellings && !is_last) {
            return Ok(());
        }

        let mut values = Vec::with_capacity(self.waiting.n_levels());
        let waiting = take(&mut self.waiting);
        for level in waiting.levels() {
            match self.resolve(level.trim(), kind, context, shared) {
                Ok(value) => values.push(value),
                Err(Cause::AmbiguousNumber(_) | Cause::AmbiguousDate(_)) if !is_last => break,
                Err(cause) => {
                    let row = waiting.codes.iter().take_while(|&&code| code as usize != values.len()).count();
                    let first = self.spilled.as_ref().map_or(0, Spilled::n_rows) + self.waiting_from;
                    return Err(cause.at(places.get(first + row)).in_column(&self.name));
                }
            }
        }
        if values.len() < waiting.n_levels() {
            self.waiting = waiting;
            return Ok(());
        }

        self.numbers.resize(self.n_rows, f64::NAN);
        for (number, &code) in self.numbers[self.waiting_from..].iter_mut().zip(&waiting.codes) {
            *number = values.get(code as usize).copied().unwrap_or(*number);
        }
        if self.keeps_spellings && waiting.codes.len() == self.n_rows {
            self.written = Some(waiting.into_text(|_| false));
        }
        Ok(())
    }

    /// The value of a cell, completing the column's style from `shared` if the cell needs that.
    fn resolve(&mut self, cell: &str, kind: Kind, context: &Context, shared: Style) -> Result<f64, Cause> {
        if let Some(value) = self.value(cell, kind, &context.missing) {
            return Ok(value);
        }
        if kind == Kind::Number && self.style.decimal.is_none() && number::is_number(cell) {
            let presumed = (context.presume_point && !cell.contains(',')).then_some(Decimal::Point);
            let decimal = shared.decimal.or(presumed).ok_or_else(|| Cause::AmbiguousNumber(excerpt(cell)))?;
            self.style.decimal = Some(decimal);
        }
        if kind == Kind::Date && self.style.date_order.is_none() && date::is_date(cell) {
            let order = shared.date_order.ok_or_else(|| Cause::AmbiguousDate(excerpt(cell)))?;
            self.style.date_order = Some(order);
        }
        let stray = || Cause::Stray { value: excerpt(cell), kind, column: self.name.clone() };
        // A feature that was 0 and 1 in one file is often true and false in the next.
        let takes_truth = kind == Kind::Number && self.is_kind_given && cell.len() > 1;
        let truth = || cell::boolean(cell).filter(|_| takes_truth);
        cell::parse(cell, kind, self.style).or_else(truth).ok_or_else(stray)
    }

    /// Takes the rows so far, after a last `learn` and `convert`. The kind and style hold for later rows.
    pub fn take(&mut self, missing: &Missing, notes: &mut Vec<String>) -> Column {
        let kind = self.kind.unwrap_or(Kind::Number);
        let values = if kind == Kind::Text {
            notes.extend(advice::on_markers(&self.name, &self.waiting, missing));
            if !self.is_kind_given {
                notes.extend(advice::on_levels(&self.name, &self.waiting, missing));
            }
            Values::Text(take(&mut self.waiting).into_text(|level| missing.in_text(level)))
        } else {
            self.move_to_spilled();
            self.numbers.shrink_to_fit();
            Values::Numbers(take(&mut self.numbers))
        };
        self.n_rows = 0;
        let order = if let Values::Text(text) = &values { self.order_of(text, notes) } else { None };
        Column {
            name: self.name.clone(),
            kind,
            values,
            spilled: self.spilled.take(),
            written: self.written.take(),
            order,
        }
    }

    /// The file's order, if it places every level. A file that was written without dictionaries has lost it.
    fn order_of(&self, text: &Text, notes: &mut Vec<String>) -> Option<LevelOrder> {
        let order = self.order.as_ref()?;
        let placed: HashSet<&String> = order.levels.iter().collect();
        if text.levels.iter().all(|level| placed.contains(level)) {
            return Some(order.clone());
        }
        notes.push(format!("column {:?} is ordered, but the file does not hold its order", self.name));
        None
    }
}
