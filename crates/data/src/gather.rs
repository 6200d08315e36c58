//! Exchanges of small structured values between the workers of a cluster.

use lossmith_base::{Cluster, Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Every worker's value, in worker order. Numbers in it must be finite.
pub(crate) fn gather_values<T: Serialize + DeserializeOwned>(cluster: &Cluster, mine: T) -> Result<Vec<T>> {
    if cluster.is_local() {
        return Ok(vec![mine]);
    }
    let garbled = |cause| {
        Error::WorkersDiffer(format!("the workers do not agree on the columns of the table: {cause}"))
    };
    let messages = cluster.gather(&serde_json::to_vec(&mine).map_err(garbled)?)?;
    messages.iter().map(|bytes| serde_json::from_slice(bytes).map_err(garbled)).collect()
}
