//! The arguments of a plain function.

use lossmith_autodiff::Real;

/// One row's scores or labels, as a function takes them: a single `T`, or an array of `N`.
#[diagnostic::on_unimplemented(
    message = "a row's scores or labels cannot be given as `{Self}`",
    note = "take one number, or an array of them such as `[mu, log_sigma]: [{T}; 2]`"
)]
pub trait OneOrMany<T, const N: usize> {
    /// The argument that holds these numbers.
    fn from_array(numbers: [T; N]) -> Self;

    /// The numbers.
    fn into_array(self) -> [T; N];
}

impl<T: Real> OneOrMany<T, 1> for T {
    #[inline(always)]
    fn from_array([number]: [T; 1]) -> Self {
        number
    }

    #[inline(always)]
    fn into_array(self) -> [T; 1] {
        [self]
    }
}

impl<T: Real, const N: usize> OneOrMany<T, N> for [T; N] {
    #[inline(always)]
    fn from_array(numbers: [T; N]) -> Self {
        const { assert!(N > 0, "a row has at least one score and one label") };
        numbers
    }

    #[inline(always)]
    fn into_array(self) -> [T; N] {
        self
    }
}
