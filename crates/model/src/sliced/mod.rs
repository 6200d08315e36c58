//! Bit-sliced routing, which batch prediction uses. A row is one bit, so one instruction serves hundreds of rows.
//!
//! Each distinct condition in the model first becomes a mask of the rows that it sends right. A split then costs two
//! logical operations on masks, whatever the shape of its tree. Training adds one tree at a time, which would not repay
//! the masks, and so has a [`Route`](crate::route::Route) instead.

mod conditions;
mod mask;
mod slice;

pub(crate) use conditions::Conditions;
pub(crate) use mask::{Mask, ROWS};
pub(crate) use slice::{Cuts, MOST_EXITS, Slice};
