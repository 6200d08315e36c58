"""Which columns are features, and that a later table's are read as in training or refused."""

import datetime as dt
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lossmith import LossmithRegressor, UnseenLevelsWarning, cv, load
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

pytestmark = pytest.mark.filterwarnings("error")

# A few rows are predicted by other code than many.
SIZES = pytest.mark.parametrize("rows", [1, 5, 600])
CLAIMS = "predict = exposure*exp(f); predict - y*f"


def fit(X, y, loss=None, **parameters):
    return LossmithRegressor(loss, **{"n_estimators": 10, **parameters}).fit(X, y)


@SIZES
@pytest.mark.parametrize(
    "labels", [range(4), [30, 10, 20, 0], [0.5, 1.5, 2.5, 3.5], [(0, 1), (0, 2), (1, 1), (1, 2)]]
)
def test_columns_without_names_follow_their_labels(labels, rows, table):
    X = pd.DataFrame(table[0], columns=labels)
    model = pickle.loads(pickle.dumps(fit(X, table[1])))
    assert not hasattr(model, "feature_names_in_")
    assert_array_equal(model.predict(X.iloc[:rows, [2, 0, 3, 1]]), model.predict(table[0][:rows]))


@SIZES
def test_a_model_of_an_array_refuses_shuffled_numbers(rows, table):
    model, X = fit(*table), pd.DataFrame(table[0][:rows])
    assert_array_equal(model.predict(X), model.predict(X.to_numpy()))
    with pytest.raises(ValueError, match="numbered out of order, from 3, 2, 1, 0"):
        model.predict(X[[3, 2, 1, 0]])


@SIZES
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_names_match_in_another_case(frame, rows, table):
    a, b, weight, exposure = np.abs(table[0].T)
    y = np.abs(table[1])
    X = pd.DataFrame({"a": a, "b": b, "weight": weight, "exposure": exposure})
    model = LossmithRegressor(CLAIMS, n_estimators=5).fit(X, y, sample_weight="weight")
    other = frame({"B ": b, " A": a, "Weight": weight, "EXPOSURE": exposure, "notes": [[1]] * len(y)})
    assert_array_equal(model.predict(other[:rows]), model.predict(X[:rows]))
    assert model.evaluate(other[:rows], y[:rows]) == model.evaluate(X[:rows], y[:rows])
    with pytest.raises(ValueError, match="no column `a`"):
        model.predict(frame({"A": a, "a ": a, "b": b, "exposure": exposure})[:rows])


@SIZES
@pytest.mark.parametrize("scale", [0.1, 1e-6])
def test_levels_match_in_any_float_width(scale, rows, rng):
    codes = rng.integers(1, 7, 600)
    y, values = codes % 2 * 1.0, codes * scale
    tables = [pd.DataFrame({"k": pd.Categorical(values.astype(width))}) for width in ("f4", "f8")]
    plain = [pd.DataFrame({"k": values.astype(width)}) for width in ("f4", "f8")]
    for model in [fit(X, y, learning_rate=1, categorical_features=["k"]) for X in tables + plain]:
        for X in tables + plain + [each.to_numpy() for each in plain]:
            assert_allclose(model.predict(X[:rows]), y[:rows], atol=1e-6)


@SIZES
def test_dates_may_be_iso_text_but_not_numbers(rows, rng):
    days = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(48, size=600), "h"))
    days[3] = None
    model = fit(days.to_frame("day"), days.dt.hour.fillna(-5))
    expected, days = model.predict(days.to_frame("day"))[:rows], days[:rows]
    tokyo = days.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    for text in [
        days.astype(str),
        tokyo.astype(str),
        days.dt.strftime("%Y-%m-%dT%H:%MZ"),
        days.astype("category"),
    ]:
        assert_array_equal(model.predict(text.to_frame("day")), expected)
    assert_array_equal(model.predict(pl.DataFrame({"day": days}).cast(pl.String)), expected)

    known = days.dropna()
    for unit in ["D", "s", "ns"]:
        counts = known.to_numpy().astype(f"M8[{unit}]").astype("i8")
        with pytest.raises(ValueError, match="`day` holds numbers, but the model was trained with dates"):
            model.predict(pd.DataFrame({"day": counts}))
    with pytest.raises(ValueError, match="too large for seconds"):
        model.predict(counts.astype(float)[:, None])
    with pytest.raises(ValueError, match="`day` holds dates, but the model was trained with numbers"):
        fit(pd.DataFrame({"day": counts}), counts).predict(known.to_frame("day"))


def test_a_time_of_day_is_its_seconds():
    seconds = pd.DataFrame({"at": 3600 * np.arange(24)})
    clock = pd.DataFrame({"at": [dt.time(hour) for hour in range(24)]})
    expected = fit(seconds, range(24)).predict(seconds)
    assert_array_equal(fit(seconds, range(24)).predict(clock), expected)
    assert_array_equal(fit(clock, range(24)).predict(clock.astype(str)), expected)


def test_a_key_of_columns_that_nothing_reads_is_not_passed_over(table):
    X, y = pd.DataFrame(np.abs(table[0]), columns=["a", "b", "c", "exposure"]), np.abs(table[1])
    model = fit(X, y, CLAIMS)
    for call in [model.predict, model.shap_values, lambda X, columns: model.evaluate(X, y, columns=columns)]:
        with pytest.raises(ValueError, match="does not read the column `Exposur`; did you mean `exposure`"):
            call(X, columns={"Exposur": 1})
    with pytest.raises(ValueError, match="does not read the column `os`"):
        model.evaluate(X, y, "loss", columns={"os": 1})
    with pytest.raises(ValueError, match="`a` is a feature"):
        model.predict(X, columns={"a": 1})
    with pytest.warns(UserWarning, match="does not read the column `other`"):
        model.predict(X, columns={"exposure": 1, "other": 1})
    with pytest.warns(UserWarning, match="does not read the column `exposur`"):
        clone(model).fit(X, y, eval_set=[(X, y)], columns_eval_set=[{"exposur": 1}])
    with pytest.warns(UserWarning, match="does not read the column `exposur`"):
        cv(X, y, CLAIMS, n_estimators=1, columns={"exposur": 1})
    assert model.evaluate(X, y, "cost + 0*f", columns={"cost": 2}) == {"cost + 0*f": 2}


def test_further_rounds_learn_from_new_columns(table):
    X, y = pd.DataFrame(table[0], columns=list("abcd")), table[1]
    first = fit(X[["d", "b"]], y)
    model = LossmithRegressor().fit(X, y, init_model=first, eval_set=[(X, y)])
    assert model.feature_names_in_.tolist() == ["d", "b", "a", "c"]
    assert_array_equal(model.predict(X, rounds=10), first.predict(X))
    assert model.score(X, y) > 0.99


def test_a_column_of_the_loss_can_be_a_feature_too(table, tmp_path):
    X, y = pd.DataFrame(np.abs(table[0]), columns=["exposure", "b", "c", "d"]), np.abs(table[1])
    copied = X.rename(columns={"exposure": "copy"}).assign(exposure=X.exposure)
    fit(X, y, CLAIMS, also_features=["exposure"]).save(tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    assert model.also_features == ["exposure"]
    for rows in (1, 600):
        assert_allclose(model.predict(X[:rows]), fit(copied, y, CLAIMS).predict(copied[:rows]), rtol=1e-12)
    settings = {"loss": CLAIMS, "n_estimators": 5}
    assert cv(X, y, also_features="exposure", **settings)[0].mean == cv(copied, y, **settings)[0].mean

    last = X[["b", "c", "d", "exposure"]]
    expected, columns = clone(model).fit(last, y).predict(last), {"exposure": X.exposure}
    for apart in [X[["b", "c", "d"]], X[["b", "c", "d"]].to_numpy()]:
        assert_array_equal(
            clone(model).fit(apart, y, columns=columns).predict(apart, columns=columns), expected
        )

    offset = LossmithRegressor("poisson", n_estimators=5, also_features=["exposure"])
    expected = (
        clone(offset).fit(X, y, base_margin=np.log(X.exposure)).predict(X, base_margin=np.log(X.exposure))
    )
    assert_allclose(offset.fit(X, y, base_margin="log(exposure)").predict(X), expected, rtol=1e-12)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_listed_numbers_are_read_as_a_categorical_is(convert, rng):
    X = np.c_[rng.normal(size=600), rng.choice([0, 2, 10, 33, -4, np.nan], 600)]
    y = X[:, 0] + np.nan_to_num(X[:, 1], nan=1) % 3
    frame = pd.DataFrame({"x": X[:, 0], "code": pd.Categorical(X[:, 1])})
    model, expected = fit(convert(X), y, categorical_features=np.array([1])), fit(frame, y).predict(frame)
    assert_allclose(model.predict(convert(X)), expected, rtol=1e-12)
    assert_allclose(model.predict(convert(X[:1])), expected[:1], rtol=1e-12)
    with pytest.raises(ValueError, match="position or name"):
        fit(X, y, categorical_features=np.array([False, True]))


def test_many_unseen_levels_are_a_warning_at_the_callers_line(rng):
    X, y = pd.DataFrame({"town": rng.choice(["Oslo", "Rome"], 200)}), rng.normal(size=200)
    model, shouted = fit(X, y), pd.DataFrame({"town": ["OSLO", "Rome", None, "Rome"] * 50})
    for call in [
        lambda: model.predict(shouted),
        lambda: model.shap_values(shouted),
        lambda: model.evaluate(shouted, y),
        lambda: clone(model).fit(X, y, eval_set=[(shouted, y)]),
    ]:
        with pytest.warns(UnseenLevelsWarning, match=r"`town`, 25% .* `OSLO` \(it saw `Oslo`\)") as said:
            call()
        assert [each.filename for each in said] == [__file__]
    model.predict(shouted[:1])
    model.predict(pd.concat([X, shouted[:40]]))
