"""The two estimators over Dask arrays and data frames. They need the extra `lossmith[dask]`."""

from .estimators import LossmithClassifier, LossmithRegressor

__all__ = ["LossmithClassifier", "LossmithRegressor"]
