//! Gradient boosting on any loss that you can write as a value.
