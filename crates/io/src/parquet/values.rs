//! From Parquet's types to numbers and text.

use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::schema::types::ColumnDescriptor;

use super::period::Period;
use crate::builder::Piece;
use crate::cell::{self, date, number};
use crate::error::Cause;
use crate::{Kind, dictionary::Dictionary};

/// What the stored values of a column stand for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Meaning {
    Boolean,
    Number,
    Unsigned,
    Half,
    Decimal { scale: i32 },
    Days,
    Ticks { per_second: i128 },
    Duration { per_second: i128 },
    Period(Period),
    Text,
    Uuid,
}

impl Meaning {
    pub fn of(column: &ColumnDescriptor) -> Self {
        use ConvertedType::*;
        let ticks = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => Self::Ticks { per_second: 1_000 },
            TimeUnit::MICROS => Self::Ticks { per_second: 1_000_000 },
            TimeUnit::NANOS => Self::Ticks { per_second: 1_000_000_000 },
        };
        // Old writers give only the converted type, and the library derives it for new ones where it can.
        match (column.logical_type_ref(), column.converted_type(), column.physical_type()) {
            (Some(LogicalType::Timestamp(time) | LogicalType::Time(time)), ..) => ticks(&time.unit),
            (Some(LogicalType::Float16), ..) => Self::Half,
            (Some(LogicalType::Uuid), ..) => Self::Uuid,
            (_, TIMESTAMP_MILLIS | TIME_MILLIS, _) => ticks(&TimeUnit::MILLIS),
            (_, TIMESTAMP_MICROS | TIME_MICROS, _) => ticks(&TimeUnit::MICROS),
            (.., Type::INT96) => ticks(&TimeUnit::NANOS),
            (_, DATE, _) => Self::Days,
            (_, DECIMAL, _) => Self::Decimal { scale: column.type_scale() },
            (_, UINT_8 | UINT_16 | UINT_32 | UINT_64, _) => Self::Unsigned,
            (.., Type::BOOLEAN) => Self::Boolean,
            (.., Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY) => Self::Text,
            _ => Self::Number,
        }
    }

    /// The kind of such a column. That of text is open, because it may hold dates.
    pub fn kind(self) -> Option<Kind> {
        match self {
            Self::Boolean => Some(Kind::Boolean),
            Self::Number | Self::Unsigned | Self::Half | Self::Decimal { .. } | Self::Duration { .. } => {
                Some(Kind::Number)
            }
            Self::Days | Self::Ticks { .. } | Self::Period(_) => Some(Kind::Date),
            Self::Uuid => Some(Kind::Text),
            Self::Text => None,
        }
    }

    fn number(self, stored: i128) -> f64 {
        match self {
            // Through text it rounds once, as the same decimal in a CSV file does.
            Self::Decimal { scale } => number::plain(&format!("{stored}e{}", -scale)).unwrap_or(f64::NAN),
            Self::Days => stored as f64 * 86_400.0,
            Self::Ticks { per_second } | Self::Duration { per_second } => {
                date::from_ticks(stored, per_second)
            }
            Self::Period(period) => period.start(stored).unwrap_or(f64::NAN),
            _ => stored as f64,
        }
    }

    fn integers(self, cells: impl Iterator<Item = Option<i128>>, as_text: bool) -> Piece {
        if as_text && matches!(self, Self::Number | Self::Unsigned) {
            // Long identifiers have more digits than a float.
            return Piece::Text(cells.map(|cell| cell.map(|stored| stored.to_string())).collect());
        }
        self.floats(cells.map(|cell| cell.map(|stored| self.number(stored))), as_text)
    }

    fn floats(self, cells: impl Iterator<Item = Option<f64>>, as_text: bool) -> Piece {
        let numbers = cells.map(|cell| cell.unwrap_or(f64::NAN));
        if !as_text {
            return Piece::Numbers(numbers.collect());
        }
        let kind = self.kind().unwrap_or(Kind::Number);
        Piece::Text(numbers.map(|value| (!value.is_nan()).then(|| cell::spell(value, kind))).collect())
    }

    /// Values that need only be widened. Without nulls, that is done a vector at a time.
    fn plain<T>(self, rows: &Rows<T>, widen: impl Fn(&T) -> f64, as_text: bool) -> Piece {
        match rows.values.len() == rows.levels.len() && !as_text {
            true => Piece::Numbers(rows.values.iter().map(widen).collect()),
            false => self.floats(rows.map(widen), as_text),
        }
    }

    fn bytes<'a>(self, cells: impl Iterator<Item = Option<&'a [u8]>>, as_text: bool) -> Result<Piece, Cause> {
        Ok(match self {
            Self::Decimal { .. } => {
                let value = |bytes| big_endian(bytes).map(|stored| self.number(stored));
                let values = cells.map(|cell| cell.map(value).transpose());
                self.floats(values.collect::<Result<Vec<_>, _>>()?.into_iter(), as_text)
            }
            Self::Half => {
                let value = |bytes: &[u8]| Some(half::f16::from_le_bytes(bytes.try_into().ok()?).to_f64());
                self.floats(cells.map(|cell| cell.and_then(value)), as_text)
            }
            Self::Uuid => Piece::Text(cells.map(|cell| cell.map(uuid)).collect()),
            _ => {
                let text = cells.map(|cell| cell.map(str::from_utf8).transpose());
                let text: Result<Dictionary, _> = text.collect();
                Piece::Text(
                    text.map_err(|_| fault("the column holds binary data; leave it out with --drop"))?,
                )
            }
        })
    }

    /// Reads the next `n_rows` rows, spelling numbers out if `as_text`.
    pub fn read(self, reader: &mut ColumnReader, n_rows: usize, as_text: bool) -> Result<Piece, Cause> {
        use ColumnReader::*;
        let is_unsigned = self == Self::Unsigned;
        let is_plain = self == Self::Number && !as_text;
        Ok(match reader {
            Int32ColumnReader(reader) if is_plain => {
                self.plain(&Rows::read(reader, n_rows)?, |&x| x.into(), false)
            }
            Int64ColumnReader(reader) if is_plain => {
                self.plain(&Rows::read(reader, n_rows)?, |&x| x as f64, false)
            }
            BoolColumnReader(reader) => {
                self.integers(Rows::read(reader, n_rows)?.map(|&x| x.into()), as_text)
            }
            Int32ColumnReader(reader) => {
                let widen = |&x: &i32| if is_unsigned { x.cast_unsigned().into() } else { x.into() };
                self.integers(Rows::read(reader, n_rows)?.map(widen), as_text)
            }
            Int64ColumnReader(reader) => {
                let widen = |&x: &i64| if is_unsigned { x.cast_unsigned().into() } else { x.into() };
                self.integers(Rows::read(reader, n_rows)?.map(widen), as_text)
            }
            Int96ColumnReader(reader) => {
                // Nanoseconds alone overflow for dates such as 9999-12-31, but their last digits hold.
                let nanos = |x: &parquet::data_type::Int96| {
                    let fraction = x.to_nanos().wrapping_sub(x.to_seconds().wrapping_mul(1_000_000_000));
                    i128::from(x.to_seconds()) * 1_000_000_000 + i128::from(fraction)
                };
                self.integers(Rows::read(reader, n_rows)?.map(nanos), as_text)
            }
            FloatColumnReader(reader) => self.plain(&Rows::read(reader, n_rows)?, |&x| x.into(), as_text),
            DoubleColumnReader(reader) => self.plain(&Rows::read(reader, n_rows)?, |&x| x, as_text),
            ByteArrayColumnReader(reader) => {
                self.bytes(Rows::read(reader, n_rows)?.map(|x| x.data()), as_text)?
            }
            FixedLenByteArrayColumnReader(reader) => {
                self.bytes(Rows::read(reader, n_rows)?.map(|x| x.data()), as_text)?
            }
        })
    }
}

/// Rows as Parquet stores them: the values that are not null, and a level of 1 for each row that has one.
struct Rows<T> {
    values: Vec<T>,
    levels: Vec<i16>,
}

impl<T> Rows<T> {
    fn read<D: DataType<T = T>>(reader: &mut ColumnReaderImpl<D>, n_rows: usize) -> Result<Self, Cause> {
        let (mut values, mut levels) = (Vec::with_capacity(n_rows), Vec::with_capacity(n_rows));
        let (n_read, ..) =
            reader.read_records(n_rows, Some(&mut levels), None, &mut values).map_err(fault)?;
        if n_read != n_rows {
            return Err(fault("the column has fewer rows than the file declares"));
        }
        // A column that cannot be null has no levels.
        levels.resize(n_rows, 1);
        Ok(Self { values, levels })
    }

    fn map<'a, U>(&'a self, convert: impl Fn(&'a T) -> U) -> impl Iterator<Item = Option<U>> {
        let mut values = self.values.iter().map(convert);
        self.levels.iter().map(move |&level| if level > 0 { values.next() } else { None })
    }
}

pub(super) fn fault(reason: impl ToString) -> Cause {
    Cause::Parquet(reason.to_string().trim_start_matches("Parquet error: ").to_owned())
}

fn big_endian(bytes: &[u8]) -> Result<i128, Cause> {
    let sign = bytes.first().map_or(0, |&byte| -i128::from(byte >> 7));
    let value = bytes.iter().try_fold(sign, |value, &byte| Some(value.checked_mul(256)? | i128::from(byte)));
    value.ok_or_else(|| fault("a decimal has more than 38 digits"))
}

fn uuid(bytes: &[u8]) -> String {
    let digits = |(at, byte)| format!("{}{byte:02x}", if [4, 6, 8, 10].contains(&at) { "-" } else { "" });
    bytes.iter().enumerate().map(digits).collect()
}
