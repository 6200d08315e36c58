//! Tests of training and prediction through the public interface.

mod allocation;
mod automatic;
mod awkward;
mod bad_input;
mod cluster;
mod columns;
mod controls;
mod curvature;
mod explaining;
mod features;
mod forms;
mod growth;
mod hand_written;
mod instruction_sets;
mod laws;
mod limits;
mod model_file;
mod monotone;
mod outputs;
mod quality;
mod refusals;
mod rounds;
mod stalls;
mod start;
mod support;
mod warnings;
