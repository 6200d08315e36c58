//! Parses short decimal numbers where they stand in a text, all of a number's digits at once.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, i16x8, u8x16, u16x8};

const LANES: usize = 16;

/// The value of each of the text's `cells` that is an optional minus and then up to 16 digits, or 15 with a `mark`
/// before one. Other cells give NaN, and so do those that end within the text's first 16 bytes.
pub(crate) fn parse_all(
    level: Level,
    text: &[u8],
    cells: impl ExactSizeIterator<Item = Range<usize>>,
    mark: Option<u8>,
) -> Vec<f64> {
    // Two short loops overlap more cells than one long one, and the second divides a vector at a time.
    let (mut halves, mut values) = (vec![[0; 2]; cells.len()], vec![0.0; cells.len()]);
    dispatch!(level, simd => {
        split_all(simd, text, cells, mark.unwrap_or(b'0'), &mut halves, &mut values);
        // Up to 15 digits and a power of ten are exact, so their quotient is correctly rounded. So is the sum of 16.
        for (value, &[high, low]) in values.iter_mut().zip(&halves) {
            *value = (f64::from(high) * 1e8 + f64::from(low)) / *value;
        }
    });
    values
}

#[inline(always)]
fn split_all<S: Simd>(
    simd: S,
    text: &[u8],
    cells: impl Iterator<Item = Range<usize>>,
    mark: u8,
    halves: &mut [[i32; 2]],
    divisors: &mut [f64],
) {
    for ((cell, halves), divisor) in cells.zip(halves).zip(divisors) {
        match split(simd, text, cell, mark) {
            Some(parts) => (*halves, *divisor) = parts,
            None => *divisor = f64::NAN,
        }
    }
}

/// A short number's first eight digits and its last eight, and the signed power of ten that they are divided by.
/// A `mark` that is a digit is no mark.
#[inline(always)]
fn split<S: Simd>(simd: S, text: &[u8], cell: Range<usize>, mark: u8) -> Option<([i32; 2], f64)> {
    let window: &[u8; LANES + 1] = text.get(cell.end.wrapping_sub(LANES + 1)..cell.end)?.try_into().ok()?;
    let is_negative = *window.get((LANES + 1 + cell.start).wrapping_sub(cell.end))? == b'-';
    let len = cell.end - cell.start - usize::from(is_negative);
    if !(1..=LANES).contains(&len) {
        return None;
    }
    let (bytes, earlier) = (u8x16::from_slice(simd, &window[1..]), u8x16::from_slice(simd, &window[..LANES]));
    let others = (bytes - b'0').simd_gt(9).to_bitmask() as u16 & u16::MAX << (LANES - len);
    // The lanes after the mark, or all of them if there is none.
    let after = others.leading_zeros() as usize;
    let marks = bytes.simd_eq(mark).to_bitmask() as u16 & u16::MAX >> 1;
    if others & (!marks | others.wrapping_sub(1)) != 0 {
        return None;
    }

    // The digits before the mark move up a lane, over it.
    let stays = last_lanes(simd, after);
    let digits =
        ((bytes & stays | earlier & !stays) - b'0') & last_lanes(simd, len - usize::from(others != 0));
    Some((join_digits(simd, digits), DIVISORS[usize::from(is_negative)][after % LANES]))
}

const DIVISORS: [[f64; LANES]; 2] = [
    [1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15],
    [-1.0, -1e1, -1e2, -1e3, -1e4, -1e5, -1e6, -1e7, -1e8, -1e9, -1e10, -1e11, -1e12, -1e13, -1e14, -1e15],
];

/// 255 in each of so many last lanes, and 0 in the others.
#[inline(always)]
fn last_lanes<S: Simd>(simd: S, count: usize) -> u8x16<S> {
    const RAMP: [[u8; LANES]; 2] = [[0; LANES], [u8::MAX; LANES]];
    u8x16::from_slice(simd, &RAMP.as_flattened()[count..][..LANES])
}

/// The numbers that the first eight digits and the last eight spell. Neighbours join to pairs, those to fours and those to eights.
#[inline(always)]
fn join_digits<S: Simd>(simd: S, digits: u8x16<S>) -> [i32; 2] {
    let twos: i16x8<S> = ((digits.bitcast::<u16x8<S>>() * (10 << 8 | 1)) >> 8).bitcast();
    let fours = twos.pairwise_dot_product(i16x8::load_array(simd, [100, 1, 100, 1, 100, 1, 100, 1]));
    let weights = i16x8::load_array(simd, [10_000, 1, 10_000, 1, 0, 0, 0, 0]);
    let eights = fours.relaxed_narrow(fours).pairwise_dot_product(weights);
    [eights[0], eights[1]]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 5000,
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn takes_exactly_the_short_numbers_and_rounds_them_correctly(
            before in "[-.9,]{17}",
            cell in "-?[0-9]{0,9}[-.,e/:]?[0-9]{0,9}|-?[0-9]{15,17}|[-.0-1]{0,5}",
            mark in prop::option::of(prop::sample::select(&b".,"[..])),
        ) {
            let unsigned = cell.strip_prefix('-').unwrap_or(&cell);
            let digits = mark.map_or(unsigned.into(), |mark| unsigned.replacen(char::from(mark), "", 1));
            let is_short = unsigned.len() <= 16
                && unsigned.ends_with(|c: char| c.is_ascii_digit())
                && digits.bytes().all(|byte| byte.is_ascii_digit());
            let expected = is_short.then(|| cell.replace(',', ".").parse::<f64>().unwrap().to_bits());
            let text = format!("{before}{cell};");
            for &level in lossmith_base::simd::all_levels() {
                let found = parse_all(level, text.as_bytes(), std::iter::once(17..text.len() - 1), mark)[0];
                prop_assert_eq!((!found.is_nan()).then(|| found.to_bits()), expected);
            }
        }
    }
}
