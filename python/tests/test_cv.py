import lossmith
import numpy as np
import pandas as pd
import pytest
from lossmith import LossmithRegressor
from sklearn import model_selection


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    # Every fold has each of these few values, so that its own bins are those of the whole table.
    X = random.integers(-2, 3, size=(600, 3)).astype(float)
    return X, 3 * X[:, 0] + random.normal(size=600)


def test_folds_in_time_order_equal_separate_fits(table):
    X, y = table
    (result,) = lossmith.cv(X, y, "absolute", folds=2, split="time", metric="mae", n_estimators=10)
    for score, end in zip(result.scores["mae"], [200, 400], strict=True):
        model = LossmithRegressor(loss="absolute", n_estimators=10).fit(X[:end], y[:end])
        held_out = slice(end, end + 200)
        assert score == pytest.approx(np.abs(model.predict(X[held_out]) - y[held_out]).mean())


def test_losses_compare_on_a_python_metric(table):
    X, y = table
    y[::10] += 100

    def median_error(y, predictions):
        return np.median(np.abs(y - predictions))

    squared, absolute = lossmith.cv(
        X, y, ["squared", lambda f, y: abs(f - y)], metric=median_error, n_estimators=30
    )
    assert absolute.mean["median_error"] < squared.mean["median_error"] / 2
    assert squared.curves["median_error"].shape == (5, 30)


def test_early_stopping_ends_at_the_best_mean(table):
    (result,) = lossmith.cv(*table, n_estimators=500, early_stopping_rounds=10)
    assert result.rounds < 200
    assert result.curves["loss"].mean(axis=0).argmin() == result.rounds - 1


def test_groups_stay_whole():
    group = np.repeat(np.arange(40), 10)
    y = np.random.default_rng(0).normal(size=40)[group]
    X = group[:, None].astype(float)
    (leaky,) = lossmith.cv(X, y, metric="rmse")
    (grouped,) = lossmith.cv(X, y, metric="rmse", group=group)
    assert grouped.mean["rmse"] > 3 * leaky.mean["rmse"]


def test_text_labels_are_classes(table):
    X, y = table
    (result,) = lossmith.cv(X, np.where(y > 0, "up", "down"), metric="accuracy", n_estimators=10)
    assert result.mean["accuracy"] > 0.85


def test_bad_arguments_are_named(table):
    with pytest.raises(ValueError, match="max_depth"):
        lossmith.cv(*table, max_dept=3)
    with pytest.raises(ValueError, match="stratified"):
        lossmith.cv(*table, split="random")


@pytest.mark.parametrize(
    "splitter",
    [
        model_selection.KFold(3, shuffle=True, random_state=0),
        model_selection.GroupKFold(3),
        model_selection.TimeSeriesSplit(3, gap=10),
        model_selection.ShuffleSplit(1, random_state=0),
    ],
    ids=lambda splitter: type(splitter).__name__,
)
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_a_splitter_gives_scikit_learns_scores(splitter, table):
    (X, y), group = table, np.arange(600) % 17
    model, options = LossmithRegressor(n_estimators=5), {"metric": "mae", "n_estimators": 5}
    expected = -model_selection.cross_val_score(
        model, X, y, groups=group, cv=splitter, scoring="neg_mean_absolute_error"
    )
    frame = pd.DataFrame(X).add_prefix("x").assign(shop=group)
    for (result,) in [
        lossmith.cv(X, y, folds=splitter, group=group, **options),
        lossmith.cv(frame, y, split=splitter, group="shop", **options),
        lossmith.cv(X, y, folds=splitter.split(X, y, group), **options),
    ]:
        assert result.scores["mae"] == pytest.approx(expected)
        assert np.isnan(result.std["mae"]) == (len(expected) == 1)


@pytest.mark.parametrize(
    ("folds", "problem"),
    [
        ([], "no folds"),
        ([([0, 1], [])], "fold 0 has no rows to test on"),
        ([([0, 1], [2]), ([0, 1, 1], [2])], "fold 1 lists row 1 twice"),
        ([([0, 1], [1, 2])], "both trains and tests on row 1"),
        ([([0, 1], [600])], "fold 0 does not list rows.*600"),
        ([([0.5, 1], [2])], "fold 0 does not list rows"),
    ],
)
def test_bad_folds_are_named(folds, problem, table):
    with pytest.raises(ValueError, match=problem):
        lossmith.cv(*table, folds=folds)
