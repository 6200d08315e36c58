//! Numbers as integers in the same order.

const SIGN: u64 = 1 << 63;

/// An integer that sorts as the number does. Both zeros have one key, and every NaN has the greatest.
#[inline]
pub fn to_key(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    if value.is_nan() { u64::MAX } else { bits ^ ((bits.cast_signed() >> 63).cast_unsigned() | SIGN) }
}

/// The number that has this key.
#[inline]
pub fn from_key(key: u64) -> f64 {
    f64::from_bits(if key & SIGN == 0 { !key } else { key ^ SIGN })
}
