//! Derivatives of graphs, as new nodes of the same graph.
//!
//! Every function here takes the same steps: rewrite into stable forms, decide each kink for a step
//! forward and a step back, differentiate the two smooth results, and take their mean.

mod cusps;
mod diagonal;
mod finish;
mod kinks;
mod polynomial;
mod sparse;
mod sweep;

use std::convert::Infallible;

use crate::collect::collect;
use crate::graph::{Graph, NodeId};
use crate::stabilize::stabilize;
use crate::term::Term;
pub use diagonal::TooLarge;
use kinks::{Kinks, Side};
#[cfg(feature = "compiled")]
pub(crate) use sparse::{Sparse, Wanted};

/// Up to this many inputs, forward mode makes the smaller graph.
const FEW_INPUTS: usize = 3;

/// The direction in which the chain rule is applied. Both give the same derivatives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// One sweep for each input.
    Forward,
    /// One sweep for each result.
    Reverse,
}

/// Which second derivatives [`Graph::derivatives`] finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Curvature {
    /// None.
    None,
    /// One for each input.
    Diagonal,
    /// One for each pair of inputs, row by row.
    Full,
}

/// The nodes of a function's value and derivatives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Derivatives {
    /// The value, in a stable form.
    pub value: NodeId,
    /// One node for each input.
    pub gradient: Vec<NodeId>,
    /// The second derivatives that [`Curvature`] asked for.
    pub hessian: Vec<NodeId>,
    /// A cheaper form of the same derivatives, if the function has kinks.
    pub between_kinks: Option<BetweenKinks>,
}

/// Derivatives that hold everywhere but exactly on a kink.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BetweenKinks {
    /// As [`Derivatives::gradient`].
    pub gradient: Vec<NodeId>,
    /// As [`Derivatives::hessian`].
    pub hessian: Vec<NodeId>,
    /// Not 0 at the points where they may not hold.
    pub on_kink: NodeId,
}

impl Graph {
    /// The value, gradient and Hessian of `root` by `inputs`, in the form that is fastest to evaluate.
    ///
    /// The mode is chosen by the number of inputs. A diagonal costs a constant factor over the function
    /// itself where the inputs meet in a few sums, as in softmax. To differentiate the results again,
    /// use [`gradient`](Self::gradient) or [`partial`](Self::partial) instead.
    ///
    /// ```
    /// use lossmith_autodiff::{Curvature, Graph};
    ///
    /// let (mut graph, loss) = Graph::parse("log(1 + exp(f)) - y*f", &["f", "y"])?;
    /// let found = graph.derivatives(loss, &[0], Curvature::Diagonal)?;
    /// assert_eq!(graph.evaluate(&[found.gradient[0], found.hessian[0]], &[0.0, 1.0]), [-0.5, 0.25]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn derivatives(
        &mut self,
        root: NodeId,
        inputs: &[u32],
        curvature: Curvature,
    ) -> Result<Derivatives, TooLarge> {
        let mut count = 0;
        let nodes = self.try_transform(&[root], inputs, |roots| {
            let (roots, variables) = (stabilize(roots), variables(inputs));
            let derive = |smooth: &[Term]| gradient_and_hessian(smooth[0], &variables, curvature);
            let mut kinks = Kinks::new(&roots, &variables);
            let mut all = [roots.clone(), kinks.mean_of_sides(derive)?].concat();
            count = all.len();
            if let Some(on_kink) = kinks.on_kink() {
                all.extend(derive(&kinks.decide(Side::Neither))?);
                all.push(on_kink);
            }
            Ok(finish::for_evaluation(&kinks.restore(&all), &roots))
        })?;
        let split = |nodes: &[NodeId]| (nodes[..inputs.len()].to_vec(), nodes[inputs.len()..].to_vec());
        let between_kinks = nodes[count..].split_last().map(|(&on_kink, cheap)| {
            let (gradient, hessian) = split(cheap);
            BetweenKinks { gradient, hessian, on_kink }
        });
        let (gradient, hessian) = split(&nodes[1..count]);
        Ok(Derivatives { value: nodes[0], gradient, hessian, between_kinks })
    }

    /// The gradient and Hessian for people to read: with like terms collected, and with no care for points
    /// that lie exactly on a kink or for `0 * inf`.
    pub fn readable_derivatives(
        &mut self,
        root: NodeId,
        inputs: &[u32],
        curvature: Curvature,
    ) -> Result<Derivatives, TooLarge> {
        let nodes = self.try_transform(&[root], inputs, |roots| {
            let (roots, variables) = (stabilize(roots), variables(inputs));
            let mut kinks = Kinks::new(&roots, &variables);
            let derivatives = gradient_and_hessian(kinks.decide(Side::Neither)[0], &variables, curvature)?;
            Ok(collect(&kinks.restore(&[roots, derivatives].concat())))
        })?;
        let (gradient, hessian) = nodes[1..].split_at(inputs.len());
        Ok(Derivatives {
            value: nodes[0],
            gradient: gradient.into(),
            hessian: hessian.into(),
            between_kinks: None,
        })
    }

    /// The same values with like terms collected, for people to read. It may change their rounding.
    pub fn readable(&mut self, roots: &[NodeId]) -> Vec<NodeId> {
        let nothing_kept_whole = self.constant(0.0);
        self.transform(&[&[nothing_kept_whole], roots].concat(), &[], collect).split_off(1)
    }

    /// The derivative of `root` by each of `inputs`.
    pub fn gradient(&mut self, root: NodeId, inputs: &[u32], mode: Mode) -> Vec<NodeId> {
        self.differentiate(&[root], inputs, |roots, variables| sweep::jacobian(roots, variables, mode))
    }

    /// One row for each of `roots`, with its derivative by each of `inputs`.
    pub fn jacobian(&mut self, roots: &[NodeId], inputs: &[u32], mode: Mode) -> Vec<Vec<NodeId>> {
        let flat =
            self.differentiate(roots, inputs, |roots, variables| sweep::jacobian(roots, variables, mode));
        rows(&flat, roots.len())
    }

    /// The matrix of second derivatives, with both sweeps in the given mode.
    pub fn hessian(&mut self, root: NodeId, inputs: &[u32], mode: Mode) -> Vec<Vec<NodeId>> {
        let flat = self.differentiate(&[root], inputs, |roots, variables| {
            sweep::jacobian(&sweep::jacobian(roots, variables, mode), variables, mode)
        });
        rows(&flat, inputs.len())
    }

    /// The second derivative by each of `inputs`, without forming the rest of the Hessian.
    pub fn hessian_diagonal(&mut self, root: NodeId, inputs: &[u32]) -> Result<Vec<NodeId>, TooLarge> {
        self.try_differentiate(&[root], inputs, |roots, variables| {
            diagonal::hessian_diagonal(roots[0], variables)
        })
    }

    /// The Hessian times `vector`, without forming the Hessian. `mode` is that of the sweep over the
    /// reverse-mode gradient. Entries that `vector` lacks count as 0.
    pub fn hessian_vector_product(
        &mut self,
        root: NodeId,
        inputs: &[u32],
        vector: &[NodeId],
        mode: Mode,
    ) -> Vec<NodeId> {
        self.differentiate(&[&[root], vector].concat(), inputs, |roots, variables| {
            let gradient = sweep::jacobian(&roots[..1], variables, Mode::Reverse);
            let seeds = |at: &[Term]| at.iter().copied().zip(roots[1..].iter().copied()).collect::<Vec<_>>();
            match mode {
                Mode::Forward => sweep::forward(&gradient, &seeds(variables)),
                Mode::Reverse => sweep::reverse(&seeds(&gradient), variables),
            }
        })
    }

    /// The derivative of any order: by `inputs[0]`, then by `inputs[1]`, and so on.
    pub fn partial(&mut self, root: NodeId, inputs: &[u32]) -> NodeId {
        let repeat = |roots: &[Term], variables: &[Term]| {
            variables.iter().fold(roots.to_vec(), |roots, &by| sweep::jacobian(&roots, &[by], Mode::Forward))
        };
        self.differentiate(&[root], inputs, repeat)[0]
    }

    fn differentiate(
        &mut self,
        roots: &[NodeId],
        inputs: &[u32],
        derive: impl Fn(&[Term], &[Term]) -> Vec<Term>,
    ) -> Vec<NodeId> {
        let Ok(nodes) = self.try_differentiate(roots, inputs, |roots, variables| {
            Ok::<_, Infallible>(derive(roots, variables))
        });
        nodes
    }

    fn try_differentiate<E>(
        &mut self,
        roots: &[NodeId],
        inputs: &[u32],
        derive: impl Fn(&[Term], &[Term]) -> Result<Vec<Term>, E>,
    ) -> Result<Vec<NodeId>, E> {
        self.try_transform(roots, inputs, |roots| {
            let variables = variables(inputs);
            Kinks::new(&stabilize(roots), &variables).mean_of_sides(|smooth| derive(smooth, &variables))
        })
    }
}

fn variables(inputs: &[u32]) -> Vec<Term> {
    inputs.iter().map(|&number| Term::input(number)).collect()
}

fn rows(flat: &[NodeId], count: usize) -> Vec<Vec<NodeId>> {
    let width = flat.len() / count.max(1);
    (0..count).map(|row| flat[row * width..][..width].to_vec()).collect()
}

/// The gradient of a function without kinks, followed by its Hessian.
fn gradient_and_hessian(root: Term, variables: &[Term], curvature: Curvature) -> Result<Vec<Term>, TooLarge> {
    let few = variables.len() <= FEW_INPUTS;
    let gradient = sweep::jacobian(&[root], variables, if few { Mode::Forward } else { Mode::Reverse });
    let hessian = match curvature {
        Curvature::None => Vec::new(),
        Curvature::Diagonal if few => diagonal::one_by_one(&gradient, variables),
        Curvature::Diagonal => diagonal::hessian_diagonal(root, variables)?,
        Curvature::Full => {
            let (all, n) = (sweep::jacobian(&gradient, variables, Mode::Forward), variables.len());
            (0..n * n).map(|at| all[at.min(at % n * n + at / n)]).collect()
        }
    };
    Ok([gradient, hessian].concat())
}
