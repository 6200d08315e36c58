//! The distinct conditions of a model's splits, and for each the mask of the rows that it sends right.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};
use lossmith_data::bins::{BinColumn, ColumnStore, FeatureBins};

use super::mask::{Mask, ROWS, to_planes};
use crate::route::{BinRule, KernelRule, outside};

/// Up to this many thresholds of a feature, comparing its bins with each is faster than slicing them.
const FEW_THRESHOLDS: usize = 4;

/// Conditions are numbered as they are added, so trees mostly read their masks in order.
#[derive(Clone, Debug)]
pub struct Conditions {
    features: Vec<FeatureConditions>,
    /// By feature, its position in `features` if it has one.
    positions: Vec<Option<u32>>,
    len: u32,
}

#[derive(Clone, Debug, Default)]
struct FeatureConditions {
    feature: usize,
    thresholds: Vec<Threshold>,
    /// Each with its number.
    sets: Vec<(BinRule, u32)>,
    /// For each bin, and each way that missing values go, the number of that threshold if it has one.
    numbers: Vec<[Option<u32>; 2]>,
}

#[derive(Clone, Copy, Debug)]
struct Threshold {
    number: u32,
    /// The last bin on the left.
    bin: u16,
    missing_left: bool,
}

impl Conditions {
    /// None yet, on so many features.
    pub fn new(features: usize) -> Self {
        Self { features: Vec::new(), positions: vec![None; features], len: 0 }
    }

    pub fn len(&self) -> usize {
        self.len as usize
    }

    /// The number of a condition, which is added if it is new. Sets hardly repeat, and all count as new.
    pub fn add(&mut self, feature: usize, rule: BinRule, bins: &[FeatureBins]) -> u32 {
        let position = *self.positions[feature].get_or_insert_with(|| {
            let numbers =
                vec![[None; 2]; if bins[feature].is_categorical() { 0 } else { bins[feature].count() }];
            self.features.push(FeatureConditions { feature, numbers, ..FeatureConditions::default() });
            self.features.len() as u32 - 1
        });
        let (own, number) = (&mut self.features[position as usize], self.len);
        match rule {
            BinRule::Threshold { bin, missing_left } => {
                match &mut own.numbers[usize::from(bin)][usize::from(missing_left)] {
                    Some(known) => return *known,
                    unknown => *unknown = Some(number),
                }
                own.thresholds.push(Threshold { number, bin, missing_left });
            }
            set => own.sets.push((set, number)),
        }
        self.len += 1;
        number
    }

    /// Writes each condition's mask for the stretch of rows from `first`. The bits of rows past the last are any.
    pub fn fill(
        &self,
        level: Level,
        store: &ColumnStore,
        bins: &[FeatureBins],
        first: usize,
        masks: &mut [Mask],
    ) {
        dispatch!(level, simd => for own in &self.features {
            let BinColumn { bytes, wide } = store.column(bins, own.feature);
            match wide {
                true => own.fill_wide(stretch(bytes[2 * first..].as_chunks().0), masks),
                false => own.fill_narrow(simd, stretch(&bytes[first..]), masks),
            }
        });
    }
}

#[inline(always)]
fn stretch<T>(column: &[T]) -> &[T; ROWS] {
    column.first_chunk().expect("a store has whole stretches")
}

impl FeatureConditions {
    #[inline(always)]
    fn fill_narrow<S: Simd>(&self, simd: S, bins: &[u8; ROWS], masks: &mut [Mask]) {
        if self.thresholds.len() > FEW_THRESHOLDS {
            self.fill_from_planes(simd, &to_planes(simd, bins), masks);
        } else {
            for &Threshold { number, bin, missing_left } in &self.thresholds {
                // Subtracting 1 wraps the missing bin round to the right.
                let shift = u8::from(!missing_left);
                masks[number as usize] = Mask::of(bins, |own| own.wrapping_sub(shift) > bin as u8 - shift);
            }
        }
        for (rule, number) in &self.sets {
            let KernelRule::Set { of_bytes, .. } = rule.kernel_form() else { continue };
            let mut is_right = [0; ROWS];
            for (bins, out) in bins.chunks_exact(S::u8s::LEN).zip(is_right.chunks_exact_mut(S::u8s::LEN)) {
                outside(simd, of_bytes, S::u8s::from_slice(simd, bins)).store_slice(out);
            }
            masks[*number as usize] = Mask::of(&is_right, |is_right| is_right > 0);
        }
    }

    /// A bin is above another if its high digit is, or if that is no less and its low digit is above.
    #[inline(always)]
    fn fill_from_planes<S: Simd>(&self, simd: S, planes: &[Mask; 8], masks: &mut [Mask]) {
        let (low, high) = (at_least(simd, &planes[..4]), at_least(simd, &planes[4..]));
        let (missing, none) = (!(low[1] | high[1]), Mask::NONE.load(simd));
        let also_right = [missing, none];
        for &Threshold { number, bin, missing_left } in &self.thresholds {
            let (high_digit, low_digit) = (usize::from(bin) / 16 % 16, usize::from(bin) % 16);
            let above = high[high_digit + 1] | high[high_digit] & low[low_digit + 1];
            masks[number as usize].store(above | also_right[usize::from(missing_left)]);
        }
    }

    #[inline(always)]
    fn fill_wide(&self, bins: &[[u8; 2]; ROWS], masks: &mut [Mask]) {
        for &Threshold { number, bin, missing_left } in &self.thresholds {
            let shift = u16::from(!missing_left);
            masks[number as usize] =
                Mask::of(bins, |own| u16::from_le_bytes(own).wrapping_sub(shift) > bin - shift);
        }
        debug_assert!(self.sets.is_empty(), "a tree with a set of two-byte bins is not sliced");
    }
}

/// From the four planes of a hexadecimal digit, the rows in which it is at least 0, at least 1, and so on to 16.
#[inline(always)]
fn at_least<S: Simd>(simd: S, planes: &[Mask]) -> [u8x64<S>; 17] {
    let mut table = [Mask::NONE.load(simd); 17];
    table[0] = Mask::ALL.load(simd);
    for (bit, plane) in planes[..4].iter().enumerate().rev() {
        // Of the rows between two entries, the bit picks those in the upper half.
        for from in (0..16).step_by(2 << bit) {
            table[from + (1 << bit)] = table[from + (2 << bit)] | table[from] & plane.load(simd);
        }
    }
    table
}
