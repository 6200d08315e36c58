//! Sums over rows that lie on several workers.

use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;

/// The workers of a cluster could not reach each other, or are out of step.
#[derive(Debug, thiserror::Error)]
#[error("the workers could not exchange their sums: {0}")]
pub struct ExchangeError(pub String);

/// The transport between workers. Every worker makes the same calls in the same order.
pub trait Exchange: Send + Sync {
    /// Hands in this worker's bytes and returns every worker's, in worker order.
    fn gather(&self, mine: Vec<u8>) -> Result<Vec<Vec<u8>>, ExchangeError>;

    /// Replaces each value by its wrapping sum over all workers.
    fn sum_integers(&self, values: &mut [u64]) -> Result<(), ExchangeError> {
        reduce(self, values, u64::wrapping_add)
    }

    /// This worker's place in the order of [`Exchange::gather`].
    fn rank(&self) -> usize;
}

/// The workers that hold a table's rows. The default is one machine, where nothing is exchanged.
#[derive(Clone, Default)]
pub struct Cluster(Option<Arc<dyn Exchange>>);

impl Cluster {
    /// A cluster whose workers talk through `exchange`.
    pub fn new(exchange: Arc<dyn Exchange>) -> Self {
        Self(Some(exchange))
    }

    /// Whether all rows are on this machine.
    pub fn is_local(&self) -> bool {
        self.0.is_none()
    }

    /// This worker's place among the workers.
    pub fn rank(&self) -> usize {
        self.0.as_ref().map_or(0, |exchange| exchange.rank())
    }

    /// Replaces each value by its sum over all workers. Every worker gets the same bits.
    pub fn sum(&self, values: &mut [f64]) -> Result<(), ExchangeError> {
        self.0.as_deref().map_or(Ok(()), |exchange| reduce(exchange, values, |a, b| a + b))
    }

    /// The sum of one number from each worker.
    pub fn sum_one(&self, mine: f64) -> Result<f64, ExchangeError> {
        let mut total = [mine];
        self.sum(&mut total)?;
        Ok(total[0])
    }

    /// Replaces each value by its maximum over all workers, as [`f64::max`] takes it.
    pub fn max(&self, values: &mut [f64]) -> Result<(), ExchangeError> {
        self.0.as_deref().map_or(Ok(()), |exchange| reduce(exchange, values, f64::max))
    }

    /// Replaces each value by its wrapping sum over all workers.
    pub fn sum_integers(&self, values: &mut [u64]) -> Result<(), ExchangeError> {
        self.0.as_deref().map_or(Ok(()), |exchange| exchange.sum_integers(values))
    }

    /// Every worker's values, in worker order. Their lengths may differ.
    pub fn gather<T: Pod>(&self, mine: &[T]) -> Result<Vec<Vec<T>>, ExchangeError> {
        self.0.as_deref().map_or_else(|| Ok(vec![mine.to_vec()]), |exchange| gather(exchange, mine))
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Cluster")
            .field("local", &self.is_local())
            .field("rank", &self.rank())
            .finish()
    }
}

fn out_of_step() -> ExchangeError {
    ExchangeError("a worker sent a message of the wrong length".into())
}

fn gather<T: Pod>(exchange: &(impl Exchange + ?Sized), mine: &[T]) -> Result<Vec<Vec<T>>, ExchangeError> {
    let decode = |bytes: Vec<u8>| {
        if !bytes.len().is_multiple_of(size_of::<T>()) {
            return Err(out_of_step());
        }
        Ok(bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect())
    };
    exchange.gather(bytemuck::cast_slice(mine).to_vec())?.into_iter().map(decode).collect()
}

fn reduce<T: Pod>(
    exchange: &(impl Exchange + ?Sized),
    values: &mut [T],
    combine: impl Fn(T, T) -> T,
) -> Result<(), ExchangeError> {
    let parts = gather(exchange, values)?;
    if parts.iter().any(|part| part.len() != values.len()) {
        return Err(out_of_step());
    }
    for (index, value) in values.iter_mut().enumerate() {
        *value = parts.iter().map(|part| part[index]).reduce(&combine).ok_or_else(out_of_step)?;
    }
    Ok(())
}
