//! pandas' periods, which are stored as their number since 1970.

use jiff::civil::Date;

use crate::cell::date;

const DAY: i128 = 86_400;

/// How the periods of one frequency follow each other.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Period {
    /// Each is `length` seconds long, and period 0 starts at `first`.
    Seconds { length: i128, first: i128 },
    /// Each is so many months long, from January 1970.
    Months(i128),
}

impl Period {
    /// The usual frequencies, by their present and their earlier names.
    pub fn named(frequency: &str) -> Option<Self> {
        let every = |length| Self::Seconds { length, first: 0 };
        Some(match frequency {
            "s" | "S" => every(1),
            "min" | "T" => every(60),
            "h" | "H" => every(3600),
            "D" => every(DAY),
            // 1970 began on a Thursday, in week 1.
            "W-SUN" => Self::Seconds { length: 7 * DAY, first: -10 * DAY },
            "M" => Self::Months(1),
            "Q-DEC" => Self::Months(3),
            "Y-DEC" | "A-DEC" => Self::Months(12),
            _ => return None,
        })
    }

    /// When the period of this number starts, in seconds since 1970.
    pub fn start(self, number: i128) -> Option<f64> {
        match self {
            Self::Seconds { length, first } => Some((first + number * length) as f64),
            Self::Months(length) => {
                let months = 1970 * 12 + number * length;
                let (year, month) = (months.div_euclid(12).try_into().ok()?, months.rem_euclid(12) as i8 + 1);
                Some(date::midnight(Date::new(year, month, 1).ok()?))
            }
        }
    }
}
