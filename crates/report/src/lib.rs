//! HTML reports and SVG plots of losses and models. No page has a script or needs a network.
//!
//! ```
//! use lossmith_booster::{Dataset, Params};
//! use lossmith_losses::Loss;
//! use lossmith_report::Report;
//! use ndarray::Array2;
//!
//! let x = Array2::from_shape_fn((100, 1), |(row, _)| row as f64);
//! let y = x.column(0).mapv(f64::sqrt);
//! let data = Dataset::new(&x, &y);
//! let model = Params::default().build()?.fit(&Loss::new("huber")?, &data)?;
//! let html = Report::new(&model).data(&data).page()?;
//! assert!(html.contains("Partial dependence"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod diagnosis;
mod loss;
mod page;
mod plot;
mod report;
mod sections;
mod summary;
mod text;

pub use diagnosis::DiagnosisView;
pub use loss::LossView;
pub use plot::{Plot, grid_svg};
pub use report::{Report, effects_fragment};
