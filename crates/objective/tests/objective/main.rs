//! The objective against slow, plain evaluations of the same losses.

mod cluster;
mod coupled;
mod decoupled;
mod learned;
mod naive;
mod row_wise;
mod statistics;
mod support;
