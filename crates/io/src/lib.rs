//! Tables from CSV, Parquet and libsvm files.
