"""Every way to hand over the same table gives the same model."""

import datetime as dt
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from lossmith import LossmithClassifier, LossmithRegressor, UnseenLevelsWarning
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse


def fit(X, y, **extras):
    return LossmithRegressor(n_estimators=8, max_depth=3).fit(X, y, **extras)


def unaligned(X):
    packed = np.zeros(X.shape, dtype=[("pad", "u1"), ("value", "f8")])
    packed["value"] = X
    return packed["value"]


LAYOUTS = {
    "single": lambda X: X.astype(np.float32),
    "half": lambda X: X.astype(np.float16),
    "integers": lambda X: X.astype(np.int64),
    "fortran": np.asfortranarray,
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "big-endian": lambda X: X.astype(">f8"),
    "unaligned": unaligned,
    "lists": lambda X: X.tolist(),
    "objects": lambda X: X.astype(object),
    "strings": lambda X: X.astype(str),
    "masked": np.ma.masked_invalid,
    "pandas": pd.DataFrame,
    "polars": lambda X: pl.DataFrame(X, orient="row"),
    "csr": sparse.csr_matrix,
    "csc": lambda X: sparse.csc_array(X.astype(np.float32)),
    "coo": lambda X: sparse.coo_array(X.astype(int)),
}


@pytest.mark.parametrize("convert", LAYOUTS.values(), ids=LAYOUTS)
def test_layout_and_type_do_not_matter(convert, table):
    X, y = table[0].round(), table[1]
    expected, model = fit(X, y).predict(X), fit(convert(X), y)
    assert_allclose(model.predict(convert(X)), expected, rtol=1e-12)
    assert_array_equal(model.predict(convert(X[:1])), model.predict(X)[:1])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("wrap", [np.ascontiguousarray, np.asfortranarray, lambda X: X[::2], pd.DataFrame])
def test_numpy_makes_no_copy(wrap, dtype, rng):
    X = wrap(rng.normal(size=(10_000, 50)).astype(dtype))
    y, model = rng.normal(size=len(X)), LossmithRegressor(n_estimators=1)
    tracemalloc.start()
    model.fit(X, y).predict(X)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 0.25 * X.size * 4


@pytest.fixture
def records(rng):
    def holes(values):
        return [None if rng.random() < 0.1 else value for value in values]

    town, days, count = rng.integers(5, size=300), rng.integers(400, size=300), rng.integers(9, size=300)
    columns = {
        "town": holes(["Oslo", "Rome", "Baku", "Lima", "Åre"][at] for at in town),
        "day": holes(dt.datetime(2020, 1, 1) + dt.timedelta(days=int(n)) for n in days),
        "count": holes(count.tolist()),
        "flag": holes((count > 6).tolist()),
    }
    return columns, np.array([3, -2, 5, 0, -4])[town] + days / 100 + count


FRAMES = {
    "categorical": lambda c: pd.DataFrame(c).astype({"town": "category"}),
    "nullable": lambda c: pd.DataFrame(c).convert_dtypes(),
    "arrow": lambda c: pd.DataFrame(c).convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda c: pd.DataFrame(c, dtype=object),
    "zoned": lambda c: pd.DataFrame(c).assign(
        day=lambda d: d.day.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    ),
    "seconds": lambda c: pd.DataFrame(c).astype({"day": "datetime64[s]"}),
    "polars": pl.DataFrame,
    "polars dates": lambda c: pl.DataFrame(c).cast({"town": pl.Categorical, "day": pl.Date}),
    "polars zoned": lambda c: pl.DataFrame(c).with_columns(
        pl.col("day").dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo")
    ),
    "polars enum": lambda c: pl.DataFrame(c).cast(
        {"town": pl.Enum(["Rome", "Åre", "Bern", "Oslo", "Baku", "Lima"])}
    ),
    "arrow table": pa.table,
    "arrow batch": pa.record_batch,
    "object array": lambda c: np.array(list(c.values()), dtype=object).T,
}


@pytest.mark.parametrize("convert", FRAMES.values(), ids=FRAMES)
def test_text_times_and_missing_values_are_read_alike(convert, records):
    columns, y = records
    plain, other = pd.DataFrame(columns), convert(columns)
    model = fit(plain, y)
    assert model.feature_importances_[:3].min() > 0
    assert_array_equal(model.predict(other), model.predict(plain))
    assert_array_equal(fit(other, y).predict(plain), model.predict(plain))


def test_a_time_is_seconds_since_1970():
    model = fit(
        pd.DataFrame({"t": pd.to_datetime(["2001-09-09 01:46:39", "2001-09-09 01:46:41"] * 20)}), [0, 1] * 20
    )
    low, high = model.predict([[1e9 - 1], [1e9 + 1]])
    assert low < 0.5 < high


def test_columns_and_levels_match_by_name(records):
    frame, y = pd.DataFrame(records[0]), records[1]
    model = fit(frame, y)
    assert list(model.feature_names_in_) == list(frame)
    shuffled = frame[frame.columns[::-1]].assign(notes=[[1]] * len(frame))
    assert_array_equal(model.predict(shuffled), model.predict(frame))
    with pytest.warns(UnseenLevelsWarning):
        assert_array_equal(model.predict(frame.assign(town="Paris")), model.predict(frame.assign(town=None)))
    with pytest.raises(ValueError, match=r"no column `town`.*did you mean `towns`"):
        model.predict(frame.rename(columns={"town": "towns"}))
    assert not hasattr(model.fit(frame.to_numpy(), y), "feature_names_in_")


def test_numbered_categories_match_their_numbers(rng):
    codes = rng.choice([10, 20, 30], size=200)
    model = fit(pd.DataFrame({"code": pd.Categorical(codes)}), codes == 20)
    expected = model.predict(pd.DataFrame({"code": pd.Categorical([20, 30])}))
    assert expected[0] > expected[1]
    assert_array_equal(model.predict(pd.DataFrame({"code": pd.Categorical([20.0, 30.0])})), expected)
    assert_array_equal(model.predict(np.array([[20.0]])), expected[:1])


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["b", "a", "é"]),
        np.array([True, False, True]),
        np.array([10, -1, 9], dtype=np.int8),
        np.array([1.0, 2.0, 2.0]),
        pd.Series(["b", "a", "c"]),
        pd.Series([10, 9, 100], dtype="category"),
        pd.Series([True, False, True], dtype="boolean"),
        pl.Series(["b", "a", "c"]),
    ],
    ids=str,
)
def test_classes_come_back_as_they_were_given(labels):
    X = np.eye(3)
    model = LossmithClassifier(n_estimators=30, min_child_weight=0, reg_lambda=0).fit(X, labels)
    assert model.classes_.tolist() == sorted(set(labels))
    assert model.predict(X).tolist() == list(labels)
    assert type(model.predict(X).tolist()[0]) is type(np.asarray(labels).tolist()[0])


def test_a_class_without_weight_is_no_class(table):
    X, y = table[0], np.digitize(table[1], [-1, 1])
    model = LossmithClassifier(n_estimators=3).fit(X, y, sample_weight=y != 1)
    assert model.classes_.tolist() == [0, 2]
    assert_allclose(
        model.predict_proba(X), LossmithClassifier(n_estimators=3).fit(X[y != 1], y[y != 1]).predict_proba(X)
    )


@pytest.mark.parametrize(
    ("X", "y", "extras", "message"),
    [
        (np.ones((0, 2)), [], {}, "no rows"),
        ([1, 2], [1, 2], {}, "Reshape your data"),
        (np.ones((3, 2)), [1, 2], {}, "2 rows"),
        (np.ones((2, 2)), [1, np.nan], {}, "row 1"),
        (np.ones((2, 2)), np.ones((2, 0)), {}, "no labels"),
        (np.ones((2, 2)), [1, 2], {"sample_weight": [1, -1]}, "weight is -1"),
        (np.ones((2, 2)), [1, 2], {"sample_weight": ["a", "b"]}, "weight must be a number"),
        (np.ones((2, 2)), [1, 2], {"base_margin": [0.0]}, "offset has 1 rows"),
        (pd.DataFrame({"size": [1.5, "n/a"]}), [1, 2], {}, "column `size` mixes numbers.*'n/a'"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), [1], {}, "two columns are named `a`"),
        (pd.DataFrame({"tags": [[1], [2]]}), [1, 2], {}, "column `tags`"),
        (pl.DataFrame({"tags": [[1], [2]]}), [1, 2], {}, "column `tags`"),
        (np.ones((2, 2)), [1, 2], {"eval_set": (np.ones((2, 2)), [1, 2])}, "list of pairs"),
        (np.ones((2, 2)), [1, 2], {"eval_set": [(np.ones((2, 3)), [1, 2])]}, "3 features"),
        (np.ones((2, 2)), [1, 2], {"group_eval_set": [[1, 2]]}, "one entry for each"),
        (np.ones((2, 2)), [None, None], {}, "missing"),
        ({1, 2}, [1, 2], {}, "not a set"),
        (np.ones((3, 2)), [1, 2, 3], {"group": [2, 1]}, "not each group's size"),
        (
            pd.DataFrame({"size": [1, 2]}),
            [1, 2],
            {"base_margin": "sizes"},
            "no column `sizes`, which is the offset",
        ),
        (np.ones((2, 2)), [1, 2], {"init_model": 3}, "base_margin"),
    ],
)
def test_bad_data_names_its_cause(X, y, extras, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit(X, y, **extras)


@pytest.mark.parametrize("levels", [126, 127, 128, 255, 256, 257])
@pytest.mark.parametrize(
    "frame",
    [pd.DataFrame, pl.DataFrame, lambda c: pd.DataFrame(c, dtype="category")],
    ids=["pandas", "polars", "categorical"],
)
def test_a_missing_value_is_no_level_at_any_width_of_codes(frame, levels):
    names = [None, *(f"n{at}" for at in range(levels))] * 40
    X, y = frame({"name": names}), np.array([name is None for name in names], dtype=float)
    model = LossmithRegressor(n_estimators=10, learning_rate=1).fit(X, y)
    assert_allclose(model.predict(X), y, atol=0.01)
    assert_allclose(model.predict(X[::-7]), y[::-7], atol=0.01)


def test_the_codes_of_categoricals_are_not_copied(rng):
    X = pd.DataFrame(rng.integers(5, size=(20_000, 50))).astype("category")
    y, model = rng.normal(size=len(X)), LossmithRegressor(n_estimators=1)
    tracemalloc.start()
    model.fit(X, y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 0.5 * X.size


@pytest.mark.parametrize("convert", FRAMES.values(), ids=FRAMES)
@pytest.mark.parametrize("names", [["town", "count", "flag"], ["count", "flag"], ["day"]], ids=str)
def test_a_few_rows_are_predicted_as_within_many(convert, names, records):
    columns, y = records
    X = convert(columns)
    model = fit(X if isinstance(X, np.ndarray) else pd.DataFrame(columns)[names], y)
    expected = model.predict(X)
    for start, stop in [(0, 0), (0, 20), *((row, row + 1) for row in range(20))]:
        assert_array_equal(model.predict(X[start:stop]), expected[start:stop])


def test_one_row_of_a_single_type_is_predicted_as_within_many(rng):
    codes = rng.choice([10, 20, 30, np.nan], size=100)
    times = pd.to_datetime(np.nan_to_num(codes), unit="D")
    for column in [times, times - times[0], pd.Categorical(pd.array(codes, dtype="Int64")), codes > 15]:
        for X in [pd.DataFrame({"a": column}), pd.DataFrame({"a": column, "b": 1})]:
            model = fit(X, np.nan_to_num(codes))
            assert_array_equal(
                [model.predict(X[row : row + 1])[0] for row in range(20)], model.predict(X)[:20]
            )


def test_text_is_read_as_the_numbers_that_the_model_knows(records):
    X, y = pd.DataFrame(records[0]), records[1]
    model = fit(X, y)
    spelled = X.assign(count=X["count"].astype("category"), flag=X.flag.map({True: "Yes", False: "no"}))
    assert_array_equal(model.predict(spelled), model.predict(X))
    with pytest.raises(ValueError, match=r"`count` holds text, such as `few`, but .* numbers"):
        model.predict(X.assign(count="few"))
    with pytest.raises(ValueError, match=r"`day` holds text, such as `20200101`, but .* dates"):
        model.predict(X[:1].assign(day="20200101"))


def test_a_column_without_values_may_hold_text_later(records):
    X, y = pd.DataFrame(records[0]), records[1]
    model = fit(X.assign(town=None), y)
    assert_array_equal(model.predict(X), fit(X.drop(columns="town"), y).predict(X))


@pytest.mark.parametrize("dtype", ["category", str])
def test_a_regressor_reads_labels_that_spell_numbers_as_numbers(dtype, table):
    X, y = table[0], pd.Series(table[1].round())
    assert_array_equal(fit(X, y.astype(dtype)).predict(X), fit(X, y).predict(X))


def test_repeated_entries_of_a_sparse_matrix_add_up_as_in_scipy(rng):
    words = rng.integers(0, 4, (200, 3))
    X = sparse.csr_array((np.ones(600, bool), words.ravel(), np.arange(0, 601, 3)), shape=(200, 4))
    model = LossmithRegressor(learner="linear").fit(X, X.toarray() @ [1.0, 2, 3, 4])
    assert model.coef_ == pytest.approx([1, 2, 3, 4])
    assert X.nnz == 600
