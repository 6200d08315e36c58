"""Compares default settings with those of other libraries: test loss, time, and the size of the model.

Each table is a shuffled CSV file whose last column is the target, which is text for classes. The last third
is held out. Every library gets one thread, and times are processor time. The loss is RMSE or log-loss.

Every third table, by name, was kept out of all tuning, and is also summed up apart.
"""

import argparse
import json
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import tables


def million():
    """A generated table whose training rows are a million."""
    table, _ = tables.generate("dense", 1_500_000, 20, "squared")
    return pd.DataFrame(table.X).assign(y=table.y)


def shuffled(path):
    return pd.read_csv(path).sample(frac=1, random_state=0)


def divide(X):
    y = X.pop(X.columns[-1])
    classify = not pd.api.types.is_numeric_dtype(y)
    y = pd.factorize(y, sort=True)[0] if classify else y.to_numpy(float)
    X = X.astype({name: "category" for name in X if not pd.api.types.is_numeric_dtype(X[name])})
    X = X.astype({name: float for name in X if X[name].dtype == bool})
    X.columns = [f"x{at}" for at in range(X.shape[1])]
    cut = 2 * len(y) // 3
    return X.iloc[:cut], y[:cut], X.iloc[cut:], y[cut:], classify


def categories(X):
    return [name for name in X if X[name].dtype == "category"]


def with_text(X):
    return X.assign(**{name: X[name].astype(object).fillna("").astype(str) for name in categories(X)})


# Each library is its estimator, what it wants done to a table, and the options of `fit` and of prediction.


def lossmith(X, classify):
    import lossmith

    return (lossmith.LossmithClassifier if classify else lossmith.LossmithRegressor)(n_jobs=1), None, {}, {}


def catboost(X, classify):
    import catboost

    kind = catboost.CatBoostClassifier if classify else catboost.CatBoostRegressor
    model = kind(thread_count=1, verbose=0, allow_writing_files=False)
    return model, with_text, {"cat_features": categories(X)}, {"thread_count": 1}


def lightgbm(X, classify):
    import lightgbm

    return (
        (lightgbm.LGBMClassifier if classify else lightgbm.LGBMRegressor)(n_jobs=1, verbose=-1),
        None,
        {},
        {},
    )


def xgboost(X, classify):
    import xgboost

    kind = xgboost.XGBClassifier if classify else xgboost.XGBRegressor
    return kind(n_jobs=1, enable_categorical=True), None, {}, {}


def chimeraboost(X, classify):
    import chimeraboost

    kind = chimeraboost.ChimeraBoostClassifier if classify else chimeraboost.ChimeraBoostRegressor
    options = {"cat_features": [X.columns.get_loc(name) for name in categories(X)]}
    # Its kernels are compiled in the first fit that needs them, which is not counted.
    kind(thread_count=1).fit(with_text(X.iloc[:200]), np.arange(200) % 3, **options)
    return kind(thread_count=1), with_text, options, {}


LIBRARIES = {each.__name__: each for each in (catboost, lossmith, lightgbm, xgboost, chimeraboost)}


def timed(work):
    began = time.process_time()
    return work(), time.process_time() - began


def file_size(model):
    save = getattr(model, "save", None) or getattr(model, "save_model", None)
    if save is None:
        return np.nan
    with tempfile.TemporaryDirectory() as folder:
        save(str(path := Path(folder, "model")))
        return path.stat().st_size


def measure(library, read):
    X, y, X_test, y_test, classify = divide(read())
    model, prepare, fitting, predicting = LIBRARIES[library](X, classify)
    X, X_test = (prepare(X), prepare(X_test)) if prepare else (X, X_test)
    _, fit_time = timed(lambda: model.fit(X, y, **fitting))
    predict = model.predict_proba if classify else model.predict
    runs = [timed(lambda: predict(X_test, **predicting)) for _ in range(3)]
    found = runs[0][0]
    if classify:
        loss = -np.log(np.clip(found[np.arange(len(y_test)), y_test], 1e-15, 1)).mean()
    else:
        loss = np.sqrt(np.mean((found - y_test) ** 2))
    predict_time = min(seconds for _, seconds in runs)
    return {"loss": float(loss), "fit": fit_time, "predict": predict_time, "size": file_size(model)}


def summarise(ratios):
    means = np.exp(np.log(ratios).mean())
    return {
        "loss": means["loss"],
        "wins": f"{(ratios['loss'] < 1).sum()}/{len(ratios)}",
        "worst": ratios["loss"].max(),
        "speed of fit": 1 / means["fit"],
        "time to predict": means["predict"],
        "size": means["size"],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, help="a folder of .csv.gz files")
    parser.add_argument("--libraries", nargs="+", default=list(LIBRARIES), choices=LIBRARIES)
    parser.add_argument(
        "--keep", type=Path, help="a JSON file that keeps the other libraries' results between runs"
    )
    parser.add_argument(
        "--large", type=Path, help="a large table to measure too, with a generated million rows"
    )
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")

    paths = sorted(arguments.tables.glob("*.csv.gz"))
    sources = {path.name.removesuffix(".csv.gz"): partial(pd.read_csv, path) for path in paths}
    groups = {"All tables": list(sources), "Tables kept out of tuning": list(sources)[2::3]}
    if arguments.large:
        sources |= {arguments.large.name: partial(shuffled, arguments.large), "million": million}
    kept = json.loads(arguments.keep.read_text()) if arguments.keep and arguments.keep.exists() else {}
    results = {}
    for library in dict.fromkeys(["catboost", *arguments.libraries]):
        found = {} if library == "lossmith" else kept.setdefault(library, {})
        for name in sources.keys() - found.keys():
            found[name] = measure(library, sources[name])
            if arguments.keep:
                arguments.keep.write_text(json.dumps(kept))
        results[library] = pd.DataFrame(found).T.loc[list(sources)]

    ratios = {
        library: found / results["catboost"] for library, found in results.items() if library != "catboost"
    }
    print(f"Over CatBoost's:\n{pd.concat(ratios, axis=1).round(3).to_string()}")
    for title, names in groups.items():
        summary = pd.DataFrame({library: summarise(each.loc[names]) for library, each in ratios.items()}).T
        print(f"\n{title}, as geometric means:\n{summary.to_string(float_format='{:.3f}'.format)}")


if __name__ == "__main__":
    main()
