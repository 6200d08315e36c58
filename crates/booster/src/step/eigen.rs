//! The eigenvalues of a small symmetric matrix, by Jacobi's rotations.

const MOST_SWEEPS: usize = 30;

/// Each eigenvalue with its unit vector. `matrix` is row-major.
pub(super) fn eigen(mut matrix: Vec<f64>, size: usize) -> Vec<(f64, Vec<f64>)> {
    let mut vectors: Vec<f64> = (0..size * size).map(|at| f64::from(at % (size + 1) == 0)).collect();
    let negligible = 1e-16 * matrix.iter().map(|entry| entry * entry).sum::<f64>().sqrt();
    for _ in 0..MOST_SWEEPS {
        let mut has_turned = false;
        for (p, q) in (1..size).flat_map(|q| (0..q).map(move |p| (p, q))) {
            let between = matrix[p * size + q];
            if between.abs() > negligible {
                let ratio = (matrix[q * size + q] - matrix[p * size + p]) / (2.0 * between);
                let tangent = ratio.signum() / (ratio.abs() + (ratio * ratio + 1.0).sqrt());
                let cosine = (tangent * tangent + 1.0).sqrt().recip();
                let turn = |all: &mut [f64], a: usize, b: usize| {
                    (all[a], all[b]) =
                        (cosine * (all[a] - tangent * all[b]), cosine * (all[b] + tangent * all[a]));
                };
                (0..size).for_each(|at| turn(&mut matrix, at * size + p, at * size + q));
                for at in 0..size {
                    turn(&mut matrix, p * size + at, q * size + at);
                    turn(&mut vectors, p * size + at, q * size + at);
                }
                has_turned = true;
            }
        }
        if !has_turned {
            break;
        }
    }
    vectors
        .chunks(size.max(1))
        .enumerate()
        .map(|(at, vector)| (matrix[at * (size + 1)], vector.to_vec()))
        .collect()
}

#[cfg(test)]
mod tests {
    use lossmith_base::random::Key;

    #[test]
    fn the_eigenvalues_and_vectors_add_up_to_the_matrix() {
        for size in 1..8 {
            let entry = |at: usize| {
                let (row, column) = (at / size, at % size);
                Key(row.min(column) as u64).with(row.max(column) as u64).uniform() - 0.5
            };
            let found = super::eigen((0..size * size).map(entry).collect(), size);
            for at in 0..size * size {
                let sum: f64 =
                    found.iter().map(|(value, vector)| value * vector[at / size] * vector[at % size]).sum();
                assert!((sum - entry(at)).abs() < 1e-14, "{size}: {sum} against {}", entry(at));
            }
        }
    }
}
