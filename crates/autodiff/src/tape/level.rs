//! The best instruction set that tapes, and every other kernel in the process, may use.

use std::sync::LazyLock;

use fearless_simd::Level;

/// The environment variable that holds kernels to a lower level than the processor's best: `avx2` or `baseline`.
pub const CEILING: &str = "LOSSMITH_SIMD";

/// The level that tapes run on: the best that this processor has and `LOSSMITH_SIMD` allows.
pub fn level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(|| best_level().unwrap_or_else(|_| Level::new()));
    *LEVEL
}

/// The best level that `LOSSMITH_SIMD` allows, or else what is wrong with it.
pub fn best_level() -> Result<Level, String> {
    static SETTING: LazyLock<String> = LazyLock::new(|| std::env::var(CEILING).unwrap_or_default());
    at_most(Level::new(), &SETTING)
}

fn at_most(best: Level, ceiling: &str) -> Result<Level, String> {
    match ceiling {
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        "avx2" if best.as_avx2().is_some() => Ok(best.as_avx2().map_or(best, Level::Avx2)),
        "" | "avx2" => Ok(best),
        "baseline" => Ok(Level::baseline()),
        other => Err(format!("it is `{other}`, but must be `avx2` or `baseline`")),
    }
}

#[cfg(test)]
mod tests {
    use std::mem::discriminant;

    use super::*;

    #[test]
    fn a_ceiling_lowers_the_level_and_never_raises_it() {
        let held = |best, ceiling| discriminant(&at_most(best, ceiling).unwrap());
        assert_eq!(held(Level::new(), ""), discriminant(&Level::new()));
        assert_eq!(held(Level::new(), "baseline"), discriminant(&Level::baseline()));
        assert_eq!(held(Level::baseline(), "avx2"), discriminant(&Level::baseline()));
        assert!(at_most(Level::new(), "avx").unwrap_err().contains("`avx`"));
    }
}
