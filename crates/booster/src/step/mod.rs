//! How far each round goes: the start, a safe curvature, the search on the true loss, and the loss's domain.

mod corner;
mod curvature;
mod descent;
mod floor;
mod guide;
mod learned;
mod line;
mod moves;
mod penalties;
mod reduced;
mod scale;
mod search;
mod start;
mod survey;
mod sweep;

pub(crate) use descent::{Descent, Pace};
pub use guide::{Guide, HessianRule};
pub(crate) use survey::{Origin, Survey, jitter};
pub(crate) use sweep::Sweeper;
