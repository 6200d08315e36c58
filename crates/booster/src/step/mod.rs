//! How far each round goes: the start, a safe curvature, the search on the true loss, and the loss's domain.

mod corner;
mod curvature;
mod descent;
mod domain;
mod floor;
mod guide;
mod learned;
mod line;
mod moves;
mod penalties;
mod reduced;
mod scale;
mod scan;
mod search;
mod start;
mod survey;
mod sweep;
mod together;

/// Up to this many outputs are looked at one by one.
const FEW_OUTPUTS: usize = 8;

pub(crate) use descent::{Descent, Pace};
pub use guide::{Guide, HessianRule};
pub(crate) use survey::{Origin, Survey, jitter};
pub(crate) use sweep::Sweeper;
