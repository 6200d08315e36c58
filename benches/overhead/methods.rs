//! The ways of getting a gradient and a Hessian. All read the same arrays and write to the same arrays, since
//! where an array happens to lie in a cache line changes the time.

use std::borrow::Cow;
use std::hint::black_box;

use lossmith_objective::{Derivatives, Rows, compare_times};
use lossmith_reference::{Reference, RowLoop};

use crate::fused;

/// Evaluates all rows into its argument.
pub type Method<'a> = Box<dyn FnMut(&mut Derivatives) + 'a>;

/// A loss, and the rows to time it on.
pub struct Problem<'a> {
    pub reference: &'a Reference,
    rows: Rows<'static>,
    scores: Vec<f64>,
}

impl<'a> Problem<'a> {
    pub fn new(reference: &'a Reference, len: usize) -> Self {
        let (rows, scores) = reference.sample(len, 1);
        Self { reference, rows, scores }
    }

    /// The methods that the loss has, by name. Those named `+value` compute the loss's value too, as training does.
    pub fn methods(&self) -> Vec<(&'static str, Method<'_>)> {
        let mut methods = vec![
            ("derived", self.derived(false)),
            ("by hand", self.by_row(&self.reference.derivatives)),
            ("derived+value", self.derived(true)),
        ];
        let name = self.reference.name;
        for (name, kernel) in
            [("fused", fused::kernel(name)), ("fused+value", fused::kernel_with_value(name))]
        {
            if let Some(kernel) = kernel {
                methods.push((name, Box::new(move |out| kernel(&self.scores, &self.rows.labels[0], out))));
            }
        }
        methods.iter_mut().for_each(|(name, method)| self.check(name, method, true));
        methods
    }

    pub fn by_row<'s>(&'s self, derive: &'s RowLoop) -> Method<'s> {
        Box::new(|out| derive(&self.rows, &self.scores, &mut out.gradient, &mut out.hessian))
    }

    /// Panics unless the method gives the analytic gradient, and the Hessian if it has one.
    pub fn check(&self, name: &str, method: &mut Method, has_hessian: bool) {
        let (mut found, mut analytic) = (self.arrays(), self.arrays());
        method(&mut found);
        self.by_row(&self.reference.derivatives)(&mut analytic);
        let agree =
            |a: &[f64], b: &[f64]| a.iter().zip(b).all(|(a, b)| (a - b).abs() <= 1e-6 * (1.0 + b.abs()));
        let right = agree(&found.gradient, &analytic.gradient)
            && (!has_hessian || agree(&found.hessian, &analytic.hessian));
        assert!(right, "{name} is wrong for {}", self.reference.name);
    }

    /// The nanoseconds a row of each method.
    pub fn time(&self, methods: &mut [Method]) -> Vec<f64> {
        let mut out = self.arrays();
        compare_times(self.rows.len(), methods.len(), |way| methods[way](black_box(&mut out)))
    }

    pub fn arrays(&self) -> Derivatives {
        let [gradient, hessian] = [(); 2].map(|()| vec![0.0; self.scores.len()]);
        Derivatives { value: vec![0.0; self.rows.len()], gradient, hessian, cross: Vec::new() }
    }

    fn derived(&self, with_value: bool) -> Method<'_> {
        let [labels, columns] = [&self.rows.labels, &self.rows.columns]
            .map(|arrays| arrays.iter().map(|array| Cow::Borrowed(&**array)).collect());
        let ((objective, constants), mut rows) =
            (self.reference.objective(), Rows { labels, columns, weights: None });
        let objective = objective.precompute(&mut rows);
        let (mut full, mut slopes) = (objective.full_evaluator(), objective.slope_evaluator());
        Box::new(move |Derivatives { value, gradient, hessian, .. }| match with_value {
            true => full.evaluate(&rows, &self.scores, &constants, [value, gradient, hessian]),
            false => slopes.evaluate(&rows, &self.scores, &constants, [gradient, hessian]),
        })
    }
}
