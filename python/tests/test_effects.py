"""A model's tables give its scores, when they are read as a rating engine would read them."""

import csv
import pickle

import lossmith
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from lossmith import LossmithClassifier, LossmithRegressor
from sklearn.metrics import mean_poisson_deviance

PAIRS = [["age", "power"], ["age", "region"]]


@pytest.fixture
def policies(rng):
    rows = 3000
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 80, rows).astype(float),
            "power": rng.normal(size=rows),
            "region": rng.choice([f"r{at}" for at in range(20)], rows).astype(object),
            "grade": pd.Categorical.from_codes(rng.integers(0, 9, rows), list("abcdefghi"), ordered=True),
            "garage": rng.random(rows) < 0.3,
        }
    )
    young = np.exp(-(X.age - 18) / 10)
    risk = young * (1 + 0.5 * X.power) + X.region.str[1:].astype(int) / 30 + X.grade.cat.codes / 15
    exposure = rng.uniform(0.2, 1, rows)
    claims = rng.poisson(exposure * np.exp(risk - 0.3 * X.garage))
    for name in ["age", "region"]:
        X.loc[rng.random(rows) < 0.05, name] = None
    return X, claims, exposure


def new_rows(X):
    """With values that training never saw."""
    X = X.head(300).copy()
    X.loc[:4, "region"], X.loc[3:9, "power"], X.loc[10:12, "age"] = "new", np.nan, [np.inf, -np.inf, 30.5]
    return X


def band_of(bands, values):
    """Each value's band, of which there must be just one."""
    known = [level for band in bands for level in band.levels]
    is_missing = ~values.isin(known) if known else values.isna()

    def holds(band):
        own = values.isin(band.levels)
        if band.up_to is not None:
            own = ((values > band.above) | (band.above == -np.inf)) & (values <= band.up_to)
        return own | (is_missing & band.missing)

    found = np.array([holds(band) for band in bands])
    assert (found.sum(axis=0) == 1).all()
    return found.argmax(axis=0)


def scores_by_tables(effects, X):
    scores = np.tile(np.atleast_1d(effects.base), (len(X), 1))
    for table in effects.tables:
        if table.bands[0][0].per_unit:
            values = X[table.features[0]].astype(float)
            scores[:, table.output] += np.where(
                np.isfinite(values), table.effects[0] * values, table.effects[1]
            )
        else:
            cells = [band_of(bands, X[name]) for bands, name in zip(table.bands, table.features, strict=True)]
            scores[:, table.output] += table.effects[tuple(cells)]
    return scores.squeeze()


@pytest.mark.parametrize(
    ("loss", "settings"),
    [
        ("poisson", {"n_estimators": 200, "max_depth": 1}),
        ("poisson", {"max_depth": 1}),
        ("poisson", {"interaction_constraints": PAIRS}),
        ("quantile", {"n_estimators": 40, "max_depth": 2}),
        ("normal", {"n_estimators": 30, "interaction_constraints": PAIRS}),
        ("poisson", {"n_estimators": 5, "learner": "linear"}),
        ("poisson", {"n_estimators": 0}),
    ],
)
@pytest.mark.parametrize("max_rows", [None, 4])
def test_the_tables_give_the_scores(loss, settings, max_rows, policies):
    X, y, exposure = policies
    model = LossmithRegressor(loss, **settings).fit(X, y / exposure, exposure)
    effects = model.effects(X, y / exposure, sample_weight=exposure, max_rows=max_rows)
    assert effects.model.evaluate(X, y / exposure, sample_weight=exposure)["loss"] == effects.loss
    before = model.evaluate(X, y / exposure, sample_weight=exposure)["loss"]
    assert effects.cost == pytest.approx(effects.loss - before, abs=1e-15)
    for rows in [X, new_rows(X)]:
        expected = (effects.model if max_rows else model).predict_raw(rows)
        np.testing.assert_allclose(scores_by_tables(effects, rows), expected, atol=1e-11)
        np.testing.assert_allclose(scores_by_tables(effects.model.effects(), rows), expected, atol=1e-11)
    for table in effects.tables:
        assert max(table.effects.shape) <= (max_rows or 1000)
        assert table.weights.sum() == pytest.approx(exposure.sum())


def test_trees_on_a_linear_model_with_an_offset(policies):
    X, y, exposure = policies
    offset = {"base_margin": np.log(exposure)}
    line = LossmithRegressor("poisson", n_estimators=3, learner="linear").fit(X, y, **offset)
    model = LossmithRegressor("poisson", n_estimators=30, max_depth=1).fit(X, y, init_model=line, **offset)
    for effects in [model.effects(), model.effects(X, y, max_rows=3, **offset)]:
        assert effects["age (linear)"].features == effects["age"].features == ["age"]
        rates = effects.model.predict(new_rows(X), base_margin=0.0)
        np.testing.assert_allclose(np.exp(scores_by_tables(effects, new_rows(X))), rates)
    assert effects["region"].weights.sum() == pytest.approx(exposure.sum())


def test_banding_keeps_the_total_and_most_of_the_gain(policies, tmp_path):
    X, y, exposure = policies
    offset = {"base_margin": np.log(exposure)}
    model = LossmithRegressor("poisson", n_estimators=400, max_depth=1).fit(X, y, **offset)
    effects = model.effects(X, y, max_rows=6, **offset)
    exact, banded = model.predict(X, **offset), effects.model.predict(X, **offset)
    assert len(model.effects()["age"].effects) > 12
    assert banded.sum() == pytest.approx(exact.sum(), rel=1e-5)
    flat, fine, coarse = (
        mean_poisson_deviance(y, it) for it in (exposure * y.sum() / exposure.sum(), exact, banded)
    )
    assert effects.cost == pytest.approx((coarse - fine) / 2)
    assert 0 < coarse - fine < 0.1 * (flat - fine)
    assert all("." not in band.label for band in effects["age"].bands[0])
    assert "".join(level for band in effects["grade"].bands[0] for level in band.levels) == "abcdefghi"

    # The saved model has the same tables, though it has no rows to say which band is the heaviest.
    effects.model.save(tmp_path / "banded.lossmith")
    again = lossmith.load(tmp_path / "banded.lossmith").effects()
    for table in effects.tables:
        assert table.relativities[table.weights.argmax()] == 1
        pd.testing.assert_series_equal(again[table.name].to_pandas().relativity, table.to_pandas().relativity)


def test_a_banded_model_can_be_exported(policies, tmp_path):
    X, y = policies[0][["age", "power"]].to_numpy(np.float32), policies[1] + 3 * policies[0].age.isna()
    banded = LossmithRegressor("poisson", n_estimators=50, max_depth=2).fit(X, y).effects(X, y, max_rows=5)
    assert banded["f0"].bands[0][-1].label == "missing"
    banded.model.export(tmp_path / "model.onnx", "onnx")
    (found,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"features": X})
    np.testing.assert_allclose(found[:, 0], banded.model.predict(X), rtol=1e-5)


def test_bands_are_merged_as_far_as_the_cost_allows(policies):
    X, y, _ = policies
    model = LossmithRegressor("poisson", n_estimators=200, max_depth=1).fit(X, y)
    found = [model.effects(X, y, max_cost=cost) for cost in (0, 0.001, 0.01, 1)]
    sizes = [sum(table.effects.size for table in effects.tables) for effects in found]
    assert sizes[0] > sizes[1] > sizes[2] > sizes[3] == 0
    assert found[0].cost < 1e-12 and 0.0005 < found[1].cost <= 0.001 and 0.005 < found[2].cost <= 0.01
    with pytest.raises(ValueError, match=r"max_cost.* is below the .* that 2 rows a feature cost"):
        model.effects(X, y, max_rows=2, max_cost=1e-6)


def test_banding_finds_the_steps_that_made_the_labels(rng):
    x = rng.integers(0, 100, (5000, 1))
    y = np.array([0, 3, 1, 2])[np.digitize(x[:, 0], [10.5, 40.5, 77.5])] + rng.normal(size=5000)
    table = LossmithRegressor(n_estimators=500, max_depth=1).fit(x, y).effects(x, y, max_rows=4)["f0"]
    assert np.float32([band.up_to for band in table.bands[0]]).tolist() == [10, 40, 77, np.inf]
    assert table.bands[0][1].label.startswith("above 10 up to 40")
    assert table.relativities is None
    np.testing.assert_allclose(table.effects, [-1, 2, 0, 1], atol=0.1)


@pytest.mark.parametrize("settings", [{"max_depth": 1}, {"interaction_constraints": PAIRS}])
@pytest.mark.parametrize("max_rows", [3, 8, 20])
def test_banding_keeps_monotone_constraints(settings, max_rows, policies):
    X, y, _ = policies
    directions = {"age": -1, "power": 1}
    model = LossmithRegressor("poisson", n_estimators=100, monotone_constraints=directions, **settings)
    banded = model.fit(X, y).effects(X, y, max_rows=max_rows).model
    for name, direction in directions.items():
        values = np.linspace(X[name].min(), X[name].max(), 70)
        scores = np.array([banded.predict_raw(X.head(200).assign(**{name: value})) for value in values])
        assert (direction * np.diff(scores, axis=0)).min() >= -1e-12


def test_banding_keeps_each_outputs_own_constraints(policies):
    X, y, _ = policies
    directions = [{"age": -1}, {"age": 1}]
    model = LossmithRegressor("normal", n_estimators=50, max_depth=1, monotone_constraints=directions)
    banded = model.fit(X, y * X.age.fillna(50) ** 0.2).effects(X, y, max_rows=4).model
    steps = np.diff(banded.predict_raw(X.iloc[[0] * 62].assign(age=range(18, 80))), axis=0)
    assert steps[:, 0].max() <= 0 <= steps[:, 1].min() and steps[:, 0].min() < 0


@pytest.mark.parametrize(
    ("link", "slope"),
    [
        ("exp(f)", 1),
        ("10^f", np.log(10)),
        ("years/exp(f)", -1),
        ("softplus(f)", None),
        ("min(exp(f), 99)", None),
    ],
)
def test_a_log_link_is_found_from_the_formula(link, slope, policies):
    X, y, years = policies
    model = LossmithRegressor(f"predict = {link}; predict - y*log(predict)", n_estimators=5, max_depth=1)
    table = model.fit(X.assign(years=years), y).effects().tables[0]
    if slope is None:
        assert table.relativities is None
    else:
        np.testing.assert_allclose(table.relativities, np.exp(slope * table.effects))


def test_a_banded_classifier_keeps_its_classes(policies):
    X, y = policies[0], np.minimum(policies[1], 2).astype(np.int8)
    model = LossmithClassifier(n_estimators=20, max_depth=1).fit(X, y)
    effects = model.effects(X, y, max_rows=3)
    np.testing.assert_allclose(scores_by_tables(effects, X), effects.model.predict_raw(X), atol=1e-12)
    assert effects.model.predict(X).dtype == np.int8 and effects["2: age"].output == 2


def test_names_stay_text_and_bounds_are_listed(tmp_path, rng):
    levels = ["=1+1", 'a,"b"', "missing", "<u>"]
    X = pd.DataFrame(
        {"@x": rng.choice(levels, 800), "day": pd.date_range("2021-01-01", periods=100).repeat(8)}
    )
    y = X["@x"].map(levels.index) + 1.0 + 5 * (X.day > "2021-03-01")
    model = LossmithRegressor("f - y*log(f)", n_estimators=60, max_depth=1).fit(X, y)
    effects = model.effects(X, y, max_rows=4)
    pickle.loads(pickle.dumps(effects)).to_csv(tmp_path / "tables.csv")
    with open(tmp_path / "tables.csv") as file:
        rows = list(csv.DictReader(file))
    assert [row["band"] for row in rows[:2]] == ["base", "least score"]
    shown = {row["band"].removesuffix(", missing") for row in rows if row["feature"] == "'@x"}
    assert shown == {"'=1+1", r'"a,\"b\""', '"missing"', "<u>"}
    assert any("up to 2021-03-01" in row["band"] for row in rows)
    for page in [effects._repr_html_(), model.report(X=X, y=y)]:
        assert "&lt;u&gt;" in page and "<u>" not in page


def test_refusals(policies):
    X, y, _ = policies
    with pytest.raises(
        ValueError, match=r"not a sum of tables: one path of a tree splits on `\w+`, `\w+` and"
    ):
        LossmithRegressor(n_estimators=5).fit(X, y).effects()
    model = LossmithRegressor(n_estimators=5, max_depth=1).fit(X, y)
    with pytest.raises(ValueError, match="need both X and y"):
        model.effects(max_rows=5)
    for name, value in [("max_rows", 1), ("max_rows", -1), ("max_cost", -1.0), ("max_cost", np.nan)]:
        with pytest.raises(ValueError, match=name):
            model.effects(X, y, **{name: value})


def test_the_report_has_the_tables_and_the_balance(policies):
    X, y, exposure = policies
    offset = {"base_margin": np.log(exposure)}
    model = LossmithRegressor("poisson", n_estimators=20, max_depth=1).fit(
        X[:2000], y[:2000], base_margin=offset["base_margin"][:2000]
    )
    page = model.report(X=X, y=y, **offset)
    for name, value in [
        ("Actual", y.sum()),
        ("Actual ÷ expected", f"{y.sum() / model.predict(X, **offset).sum():.4g}"),
        ("Gini", f"{model.evaluate(X, y, 'gini', **offset)['gini']:.4g}"),
    ]:
        assert f"<dt>{name}</dt><dd>{value}</dd>" in page
    assert "<h2>Effects</h2>" in page and "<h2>Actual against expected</h2>" in page
    assert "Lift" not in LossmithRegressor("multi_quantile", n_estimators=2).fit(X, y).report(X=X, y=y)
    assert "<h2>Effects</h2>" not in LossmithRegressor(n_estimators=5).fit(X, y).report()
