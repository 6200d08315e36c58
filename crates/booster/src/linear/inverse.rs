//! The inverse of a Hessian in which some parameters cannot be told apart.

use ndarray::{Array1, Array2, ArrayView1, Axis};

/// A parameter is aliased if the earlier ones leave it less than this share of its curvature.
const LEAST_PIVOT: f64 = 1e-8;

/// A generalised inverse, which holds each aliased parameter still.
pub(super) struct Inverse {
    pub matrix: Array2<f64>,
    /// The size of a unit step in each parameter.
    scales: Array1<f64>,
    /// For each aliased parameter, a direction in which the loss is flat, in those units.
    flat: Vec<Array1<f64>>,
}

impl Inverse {
    /// By the sweep operator. `sizes` are the diagonal as it would be if nothing cancelled. It is `None` if the matrix
    /// curves downwards in some direction.
    pub fn new(hessian: &Array2<f64>, sizes: &Array1<f64>) -> Option<Self> {
        let scales = sizes.mapv(|size| if size > 0.0 { size.sqrt().recip() } else { 1.0 });
        let outer = &scales.view().insert_axis(Axis(1)) * &scales;
        let (mut swept, mut aliased) = (hessian * &outer, Vec::new());
        for at in 0..sizes.len() {
            let pivot = Some(swept[[at, at]]).filter(|pivot| *pivot > -1e3 * LEAST_PIVOT)?;
            if pivot < LEAST_PIVOT {
                aliased.push(at);
                continue;
            }
            let own = &swept.row(at) / pivot;
            for mut row in swept.rows_mut() {
                let factor = row[at];
                row.scaled_add(-factor, &own);
            }
            swept.row_mut(at).assign(&own);
            swept.column_mut(at).assign(&own);
            swept[[at, at]] = -1.0 / pivot;
        }
        let direction = |&at: &usize| {
            let mut direction = swept.column(at).to_owned();
            aliased.iter().for_each(|&other| direction[other] = -f64::from(other == at));
            direction
        };
        let flat = aliased.iter().map(direction).collect();
        for &at in &aliased {
            swept.row_mut(at).fill(0.0);
            swept.column_mut(at).fill(0.0);
        }
        Some(Self { matrix: -swept * outer, scales, flat })
    }

    pub fn rank(&self) -> usize {
        self.scales.len() - self.flat.len()
    }

    /// Whether the data determine this sum of multiples of the parameters, which is so if no flat direction changes it.
    pub fn is_estimable(&self, contrast: ArrayView1<f64>) -> bool {
        let contrast = &contrast * &self.scales;
        let length = contrast.dot(&contrast).sqrt();
        length > 0.0
            && self.flat.iter().all(|flat| contrast.dot(flat).abs() <= 1e-6 * length * flat.dot(flat).sqrt())
    }
}
