//! Exchanges of small structured values between the workers of a cluster.

use lossmith_objective::Cluster;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

/// Every worker's value, in worker order. Numbers in it must be finite.
pub(crate) fn gather_values<T: Serialize + DeserializeOwned>(cluster: &Cluster, mine: T) -> Result<Vec<T>> {
    if cluster.is_local() {
        return Ok(vec![mine]);
    }
    let garbled =
        |cause| Error::Data(format!("the workers do not agree on the columns of the table: {cause}"));
    let messages = cluster.gather(&serde_json::to_vec(&mine).map_err(garbled)?)?;
    messages.iter().map(|bytes| serde_json::from_slice(bytes).map_err(garbled)).collect()
}

/// The sum of one number from each worker.
pub(crate) fn sum_one(cluster: &Cluster, mine: f64) -> Result<f64> {
    let mut total = [mine];
    cluster.sum(&mut total)?;
    Ok(total[0])
}
