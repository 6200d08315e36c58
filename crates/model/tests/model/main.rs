//! Models that are built node by node, so that they have shapes that training seldom or never gives.

mod binary;
mod damage;
mod kernels;
mod prediction;
mod support;
