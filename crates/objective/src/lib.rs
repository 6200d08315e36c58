//! The value, gradient and Hessian of a loss over the rows of a table.
