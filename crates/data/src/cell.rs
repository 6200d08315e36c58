//! Columns from the caller's own lists and arrays.

use lossmith_base::random::Key;
use ndarray::{Array1, ArrayBase, ArrayView1, Data, Ix1};

use crate::{Column, Numbers};

/// `f64` tells integers apart below this size.
pub(crate) const EXACT_INTEGERS: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// What a list that becomes a [`Column`] may hold: any float, integer, `bool` or text.
///
/// The list is a `Vec`, a slice, an array or one of ndarray's, owned or borrowed. Borrowed floats are read in place,
/// and other types are converted. False is 0 and true is 1.
#[diagnostic::on_unimplemented(message = "a column holds floats, integers, `bool` or text, not `{Self}`")]
pub trait Cell: Clone {
    /// The column of borrowed values.
    fn borrowed(values: ArrayView1<'_, Self>) -> Column<'_>;

    /// The column of owned values.
    fn owned(values: Vec<Self>) -> Column<'static>;
}

macro_rules! floats {
    ($($float:ty => $variant:ident),*) => {$(
        impl Cell for $float {
            fn borrowed(values: ArrayView1<'_, Self>) -> Column<'_> {
                Column::$variant(Numbers::Borrowed(values))
            }

            fn owned(values: Vec<Self>) -> Column<'static> {
                Column::$variant(Numbers::Owned(values))
            }
        }
    )*};
}

macro_rules! converted {
    ($($cell:ty),* => |$values:ident| $column:expr) => {$(
        #[allow(clippy::unnecessary_cast, reason = "one conversion serves several types")]
        impl Cell for $cell {
            fn borrowed($values: ArrayView1<'_, Self>) -> Column<'static> {
                $column
            }

            fn owned(values: Vec<Self>) -> Column<'static> {
                let $values = ArrayView1::from(&values);
                $column
            }
        }
    )*};
}

floats!(f32 => F32, f64 => F64);
converted!(bool, u8, i8, u16, i16 => |values| values.iter().map(|&value| f32::from(value)).collect());
converted!(u32, i32 => |values| values.iter().map(|&value| f64::from(value)).collect());
converted!(u64, i64, usize, isize, u128, i128 => |values| {
    wide_integers(values.iter().map(|&value| value as f64).collect(), values.iter().map(|&value| value as u128))
});
converted!(&str, String => |values| Column::from_text(values.iter().map(Some)));

/// The column of integers that round to `values`, and have these bits.
fn wide_integers(values: Vec<f64>, bits: impl Iterator<Item = u128>) -> Column<'static> {
    let is_exact = |value: &f64| value.abs() < EXACT_INTEGERS;
    if values.iter().all(is_exact) {
        return values.into();
    }
    // A hash of 61 bits picks one of the floats that no exact integer is. Every worker of a cluster picks the same.
    let identity = |(value, bits): (&f64, u128)| {
        let hash = Key(0).with((bits >> 64) as u64).with(bits as u64);
        if is_exact(value) { *value } else { f64::from_bits(EXACT_INTEGERS.to_bits() + (hash.0 >> 3)) }
    };
    let identities = values.iter().zip(bits).map(identity).collect();
    Column::LargeIntegers { values: Numbers::Owned(values), identities }
}

impl<'a, T: Cell> From<ArrayView1<'a, T>> for Column<'a> {
    fn from(values: ArrayView1<'a, T>) -> Self {
        T::borrowed(values)
    }
}

impl<'a, T: Cell + 'a, S: Data<Elem = T>> From<&'a ArrayBase<S, Ix1, T>> for Column<'a> {
    fn from(values: &'a ArrayBase<S, Ix1, T>) -> Self {
        values.view().into()
    }
}

impl<'a, T: Cell> From<&'a [T]> for Column<'a> {
    fn from(values: &'a [T]) -> Self {
        ArrayView1::from(values).into()
    }
}

impl<'a, T: Cell> From<&'a Vec<T>> for Column<'a> {
    fn from(values: &'a Vec<T>) -> Self {
        values[..].into()
    }
}

impl<'a, T: Cell, const N: usize> From<&'a [T; N]> for Column<'a> {
    fn from(values: &'a [T; N]) -> Self {
        values[..].into()
    }
}

impl<T: Cell> From<Vec<T>> for Column<'_> {
    fn from(values: Vec<T>) -> Self {
        T::owned(values)
    }
}

impl<T: Cell, const N: usize> From<[T; N]> for Column<'_> {
    fn from(values: [T; N]) -> Self {
        Vec::from(values).into()
    }
}

impl<T: Cell> From<Array1<T>> for Column<'_> {
    fn from(values: Array1<T>) -> Self {
        values.into_iter().collect()
    }
}

impl<T: Cell> FromIterator<T> for Column<'_> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Vec::from_iter(values).into()
    }
}
