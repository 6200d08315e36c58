//! Tests of training and prediction through the public interface.

mod bad_input;
mod controls;
mod curvature;
mod features;
mod laws;
mod model_file;
mod outputs;
mod refusals;
mod rounds;
mod start;
mod support;
