//! The codes of a column of categories.

use std::ops::Range;

use ndarray::{ArrayView1, Zip, s};

use crate::Numbers;

/// Each row's position among a column's levels, at the width that the caller has them in.
#[derive(Clone, Debug)]
pub enum Codes<'a> {
    /// One byte a row.
    U8(Numbers<'a, u8>),
    /// Two bytes a row.
    U16(Numbers<'a, u16>),
    /// Four bytes a row.
    U32(Numbers<'a, u32>),
}

/// Evaluates `$body` with `$view` as the codes of whichever width.
macro_rules! at_any_width {
    ($codes:expr, |$view:ident| $body:expr) => {
        at_any_width!($codes, $view, $body, [U8, U16, U32])
    };
    ($codes:expr, $view:ident, $body:expr, [$($width:ident),*]) => {
        match $codes {
            $(Codes::$width(numbers) => {
                let $view = numbers.view();
                $body
            })*
        }
    };
}

impl Codes<'_> {
    pub(crate) fn len(&self) -> usize {
        at_any_width!(self, |codes| codes.len())
    }

    pub(crate) fn view(&self) -> Codes<'_> {
        at_any_width!(self, |codes| codes.into())
    }

    pub(crate) fn get(&self, row: usize, levels: usize) -> f64 {
        at_any_width!(self, |codes| as_number(codes[row], levels))
    }

    pub(crate) fn read(&self, range: Range<usize>, levels: usize, out: &mut [f64]) {
        at_any_width!(self, |codes| Zip::from(out)
            .and(codes.slice(s![range]))
            .for_each(|out, &code| *out = as_number(code, levels)))
    }

    pub(crate) fn take(&self, rows: &[usize]) -> Codes<'static> {
        at_any_width!(self, |codes| rows.iter().map(|&row| codes[row]).collect::<Vec<_>>().into())
    }

    /// The number of rows at each level, and last that of the missing ones.
    pub fn counts(&self, levels: usize) -> Vec<usize> {
        let mut counts = vec![0; levels + 1];
        at_any_width!(self, |codes| codes.for_each(|&code| counts[levels.min(code as usize)] += 1));
        counts
    }
}

fn as_number(code: impl Into<u32>, levels: usize) -> f64 {
    let code = code.into();
    if (code as usize) < levels { code.into() } else { f64::NAN }
}

macro_rules! integers_into_codes {
    ($($integer:ty => $width:ident),*) => {$(
        impl<'a> From<ArrayView1<'a, $integer>> for Codes<'a> {
            fn from(codes: ArrayView1<'a, $integer>) -> Self {
                Self::$width(Numbers::Borrowed(codes))
            }
        }

        impl From<Vec<$integer>> for Codes<'_> {
            fn from(codes: Vec<$integer>) -> Self {
                Self::$width(Numbers::Owned(codes))
            }
        }
    )*};
}

integers_into_codes!(u8 => U8, u16 => U16, u32 => U32);
