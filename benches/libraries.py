"""One way to call each library: `fit(job, train, valid)` returns a function from a table to raw scores."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import scipy.sparse
from scipy.special import log_expit, logsumexp


@dataclass
class Job:
    task: str
    trees: int = 100
    depth: int = 6
    leaves: int | None = None
    rate: float = 0.1
    threads: int = 2
    patience: int | None = None
    options: dict = field(default_factory=dict)

    @property
    def kind(self):
        return self.task.rstrip("0123456789")

    @property
    def classes(self):
        return int(self.task.removeprefix("softmax"))


class UnsupportedError(Exception):
    """The library has no built-in objective for this task, or cannot read this table."""


# Losses as a user would type them. Those for several outputs or coupled rows come from the catalogue.
FORMULAS = {
    "squared": "(f - y)^2",
    "absolute": "abs(f - y)",
    "quantile": "max(0.9*(y - f), 0.1*(f - y))",
    "mape": "abs(f - y)/y",
    "logistic": "log(1 + exp(f)) - y*f",
    "focal": "p = sigmoid(f); pt = where(y == 1, p, 1 - p); -(1 - pt)^2*log(pt)",
    "poisson": "mu = exp(f); mu - y + xlogy(y, y/mu)",
    "gamma": "mu = exp(f); y/mu - log(y/mu) - 1",
    "tweedie": "mu = exp(f); 2*mu^0.5 + 2*y*mu^-0.5 - 4*y^0.5",
    "softmax": "logsumexp(f) - f[y]",
    "ranking": "lambdarank",
    "cox": "cox",
    "aft": "aft",
}

# XGBoost, LightGBM, CatBoost and scikit-learn. Focal loss is timed against their log-loss.
BUILT_IN = {
    "squared": ("reg:squarederror", "l2", "RMSE", "squared_error"),
    "absolute": ("reg:absoluteerror", "l1", "MAE", "absolute_error"),
    "quantile": ("reg:quantileerror", "quantile", "Quantile:alpha=0.9", "quantile"),
    "mape": (None, "mape", "MAPE", None),
    "logistic": ("binary:logistic", "binary", "Logloss", "log_loss"),
    "focal": ("binary:logistic", "binary", "Logloss", "log_loss"),
    "poisson": ("count:poisson", "poisson", "Poisson", "poisson"),
    "gamma": ("reg:gamma", "gamma", None, "gamma"),
    "tweedie": ("reg:tweedie", "tweedie", "Tweedie:variance_power=1.5", None),
    "softmax": ("multi:softprob", "multiclass", "MultiClass", "log_loss"),
    "ranking": ("rank:ndcg", "lambdarank", None, None),
    "cox": ("survival:cox", None, None, None),
    "aft": ("survival:aft", None, None, None),
}


def built_in(job, library):
    if (name := BUILT_IN[job.kind][library]) is None:
        raise UnsupportedError
    return name


def ndcg(scores, table, places=10):
    frame = pd.DataFrame({"group": table.group, "score": scores, "gain": 2**table.y - 1})

    def gain_by(column):
        place = frame.groupby("group")[column].rank(method="first", ascending=False)
        return (frame.gain * (place <= places) / np.log2(1 + place)).groupby(frame.group).sum()

    return (gain_by("score") / gain_by("gain")).fillna(1.0).mean()


def cox_loss(f, table):
    order = np.argsort(-table.y, kind="stable")
    last_tied = np.searchsorted(-table.y[order], -table.y[order], side="right") - 1
    return table.event[order] * (np.logaddexp.accumulate(f[order])[last_tied] - f[order])


def test_loss(job, f, table):
    """The mean loss at raw scores `f`, computed here so that every library is measured alike."""
    y, f = table.y, np.asarray(f, dtype=float)
    if table.exposure is not None:
        f = f + np.log(table.exposure)
    sign = 2 * y - 1
    losses = {
        "squared": lambda: (f - y) ** 2,
        "absolute": lambda: np.abs(f - y),
        "quantile": lambda: np.maximum(0.9 * (y - f), 0.1 * (f - y)),
        "mape": lambda: np.abs(f - y) / y,
        "logistic": lambda: -log_expit(sign * f),
        "focal": lambda: -np.exp(2 * log_expit(-sign * f)) * log_expit(sign * f),
        "poisson": lambda: np.exp(f) - y + y * (np.log(np.maximum(y, 1e-300)) - f),
        "gamma": lambda: y * np.exp(-f) + f - np.log(y) - 1,
        "tweedie": lambda: 2 * np.exp(f / 2) + 2 * y * np.exp(-f / 2) - 4 * np.sqrt(y),
        "softmax": lambda: logsumexp(f, axis=1) - f[np.arange(len(y)), y],
        "ranking": lambda: 1 - ndcg(f, table),
        "cox": lambda: cox_loss(f, table),
    }
    return float(np.mean(losses[job.kind]()))


def margin(table, start):
    """The offset of a table with exposure. The peers fit no start beside an offset, so they are given one."""
    return None if table.exposure is None else np.log(table.exposure) + start


def start_of(train):
    return 0.0 if train.exposure is None else np.log(train.y.sum() / train.exposure.sum())


def sizes(table):
    return None if table.group is None else np.unique(table.group, return_counts=True)[1]


def fit_lossmith(job, train, valid):
    from lossmith import LossmithClassifier, LossmithRegressor

    def extras(table):
        given = {"base_margin": margin(table, 0.0), "group": table.group}
        given["columns"] = None if table.event is None else {"event": table.event}
        return {name: value for name, value in given.items() if value is not None}

    estimator = LossmithClassifier if job.kind == "softmax" else LossmithRegressor
    model = estimator(
        **{"loss": FORMULAS.get(job.kind), **job.options},
        n_estimators=job.trees,
        learning_rate=job.rate,
        max_depth=0 if job.leaves else job.depth,
        max_leaves=job.leaves,
        n_jobs=job.threads,
        early_stopping_rounds=job.patience,
    )
    watched = {} if valid is None else {f"{name}_eval_set": [value] for name, value in extras(valid).items()}
    model.fit(train.X, train.y, eval_set=valid and [(valid.X, valid.y)], **extras(train), **watched)

    def predict(table):
        offset = {} if table.exposure is None else {"base_margin": np.zeros(len(table.y))}
        return model.predict_raw(table.X, **offset)

    predict.model = model
    return predict


def fit_xgboost_like(library, job, train, valid, objective=None):
    is_xgboost = library.__name__ == "xgboost"
    params = {"eta": job.rate, "max_depth": job.depth, "nthread": job.threads, "tree_method": "hist"}
    if objective is None:
        params["objective"] = built_in(job, 0)
    if job.leaves:
        params |= {"grow_policy": "lossguide", "max_leaves": job.leaves, "max_depth": 0}
    params |= {"quantile_alpha": 0.9} if job.kind == "quantile" else {}
    params |= {"num_class": job.classes} if job.kind == "softmax" else {}
    params |= {"eval_metric": "ndcg@10"} if job.kind == "ranking" else {}
    start = start_of(train)

    def matrix(table, reference=None):
        given = {"label": table.y, "base_margin": margin(table, start), "group": sizes(table)}
        if job.kind == "cox":
            given["label"] = np.where(table.event == 1, table.y, -table.y)
        if job.kind == "aft":
            given = {
                "label_lower_bound": table.y,
                "label_upper_bound": np.where(table.event == 1, table.y, np.inf),
            }
        given = {name: value for name, value in given.items() if value is not None}
        if is_xgboost:
            return library.QuantileDMatrix(
                table.X, **given, enable_categorical=True, ref=reference, nthread=job.threads
            )
        return library.DMatrix(table.X, **given)

    data = matrix(train)
    model = library.train(
        params | job.options,
        data,
        job.trees,
        evals=[] if valid is None else [(matrix(valid, data), "valid")],
        early_stopping_rounds=job.patience,
        verbose_eval=False,
        **(objective or {}),
    )
    rounds = (0, model.best_iteration + 1 if job.patience else job.trees)

    def predict(table):
        offset = {} if table.exposure is None else {"base_margin": np.full(len(table.y), start)}
        if is_xgboost:
            return model.inplace_predict(table.X, predict_type="margin", iteration_range=rounds, **offset)
        if len(table.y) == 1 and isinstance(table.X, np.ndarray) and not offset:
            return model.predict_row(table.X[0], output_margin=True, iteration_range=rounds)
        data = library.DMatrix(table.X, **offset) if offset else table.X
        return model.predict(data, output_margin=True, iteration_range=rounds)

    return predict


def fit_xgboost(job, train, valid, objective=None):
    import xgboost

    return fit_xgboost_like(xgboost, job, train, valid, objective)


def fit_hessboost(job, train, valid):
    import hessboost

    return fit_xgboost_like(hessboost, job, train, valid)


def fit_lightgbm(job, train, valid):
    import lightgbm

    params = {
        "objective": built_in(job, 1),
        "learning_rate": job.rate,
        "num_threads": job.threads,
        "verbose": -1,
    }
    params |= (
        {"num_leaves": job.leaves} if job.leaves else {"max_depth": job.depth, "num_leaves": 2**job.depth}
    )
    params |= {"alpha": 0.9} if job.kind == "quantile" else {}
    params |= {"num_class": job.classes} if job.kind == "softmax" else {}
    params |= {"eval_at": [10]} if job.kind == "ranking" else {}
    start = start_of(train)

    def matrix(table, reference=None):
        return lightgbm.Dataset(
            table.X, table.y, init_score=margin(table, start), group=sizes(table), reference=reference
        )

    data = matrix(train)
    model = lightgbm.train(
        params | job.options,
        data,
        job.trees,
        valid_sets=valid and [matrix(valid, data)],
        callbacks=[lightgbm.early_stopping(job.patience, verbose=False)] if job.patience else [],
    )
    return lambda table: model.predict(table.X, raw_score=True, num_threads=job.threads) + start


def fit_catboost(job, train, valid):
    import catboost

    if train.exposure is not None:
        raise UnsupportedError

    def pool(table):
        if not isinstance(table.X, pd.DataFrame):
            return catboost.Pool(table.X, table.y)
        text = list(table.X.select_dtypes("category"))
        return catboost.Pool(
            table.X.assign(**{name: table.X[name].cat.codes for name in text}), table.y, text
        )

    params = {"loss_function": built_in(job, 2), "iterations": job.trees, "learning_rate": job.rate}
    params |= (
        {"grow_policy": "Lossguide", "max_leaves": job.leaves, "depth": 16}
        if job.leaves
        else {"depth": job.depth}
    )
    model = catboost.CatBoost(
        params | {"thread_count": job.threads, "verbose": False, "allow_writing_files": False}
    )
    model.fit(
        pool(train),
        eval_set=valid and pool(valid),
        early_stopping_rounds=job.patience,
        use_best_model=bool(job.patience),
    )

    def predict(table):
        data = pool(table) if isinstance(table.X, pd.DataFrame) else table.X
        return model.predict(data, prediction_type="RawFormulaVal", thread_count=job.threads)

    return predict


def fit_sklearn(job, train, valid):
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
    from threadpoolctl import threadpool_limits

    if scipy.sparse.issparse(train.X) or train.exposure is not None:
        raise UnsupportedError
    loss = built_in(job, 3)
    estimator = HistGradientBoostingClassifier if loss == "log_loss" else HistGradientBoostingRegressor
    model = estimator(
        loss=loss,
        max_iter=job.trees,
        learning_rate=job.rate,
        max_depth=None if job.leaves else job.depth,
        max_leaf_nodes=job.leaves,
        early_stopping=valid is not None,
        n_iter_no_change=job.patience or job.trees,
        **({"quantile": 0.9} if loss == "quantile" else {}),
    )
    with threadpool_limits(job.threads):
        model.fit(train.X, train.y, **({} if valid is None else {"X_val": valid.X, "y_val": valid.y}))
    if loss == "log_loss":
        return lambda table: model.decision_function(table.X)
    return lambda table: (
        np.log(model.predict(table.X)) if loss in ("poisson", "gamma") else model.predict(table.X)
    )


LIBRARIES = {
    "lossmith": fit_lossmith,
    "hessboost": fit_hessboost,
    "xgboost": fit_xgboost,
    "lightgbm": fit_lightgbm,
    "catboost": fit_catboost,
    "sklearn": fit_sklearn,
}
