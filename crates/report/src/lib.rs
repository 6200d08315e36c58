//! HTML reports and SVG plots of losses and models.

mod plot;
mod text;

pub use plot::{Plot, grid_svg};
