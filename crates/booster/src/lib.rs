//! Gradient boosted trees that train on any loss.
