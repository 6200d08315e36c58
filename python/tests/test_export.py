"""Exported models, run by XGBoost and ONNX Runtime themselves."""

import json

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import treelite
import xgboost
from lossmith import LossmithClassifier, LossmithRegressor, load
from onnx.reference import ReferenceEvaluator
from scipy import sparse

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

# XGBoost 3.2 measures a data frame's levels in characters, not bytes, and so garbles any that are not ASCII.
ACCENTS = tuple(map(int, xgboost.__version__.split(".")[:2])) >= (3, 4)
CITIES = [
    *(["Zürich", "Århus"] if ACCENTS else ["Zurich", "Arhus"]),
    "Oslo",
    "=1+1",
    "<script>",
    "Lyon",
    "bern",
]


def table(seed, rows=1500):
    """Inexact decimals, gaps that matter, categories, and a signal of about unit spread."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "tenths": random.integers(-20, 20, rows) * 2 / 10,
            "fine": random.normal(100, 1, rows),
            "gaps": np.where(random.random(rows) < 0.3, np.nan, random.random(rows)),
            "city": pd.Categorical(random.choice([*CITIES, None], rows), categories=CITIES),
            "shop": pd.Categorical(random.choice([5, 30, 100, -2], rows)),
        }
    )
    signal = (
        np.sin(X.tenths) + 0.5 * (X.fine - 100) + X.gaps.isna() - X.city.cat.codes % 3 / 2 + (X.shop == 30)
    )
    return X, signal.to_numpy() + random.normal(0, 0.2, rows)


X, SIGNAL = table(0)
LABELS = {
    "real": SIGNAL + 10,
    "positive": np.exp(SIGNAL / 2),
    "counts": np.floor(np.exp(SIGNAL / 2)),
    "two": SIGNAL > 0,
    "four": np.digitize(SIGNAL, [-0.5, 0.3, 1]),
    "pair": np.c_[SIGNAL + 10, 20 - SIGNAL**2],
}


def fit(loss, labels, features=X, fit_options=None, **parameters):
    estimator = LossmithClassifier if labels in ("two", "four") else LossmithRegressor
    return estimator(loss=loss, **{"n_estimators": 15, **parameters}).fit(
        features, LABELS[labels], **fit_options or {}
    )


def stored(model, tmp_path):
    model.save(tmp_path / "model.json")
    return json.loads((tmp_path / "model.json").read_text())


def awkward_rows(model, tmp_path):
    """New rows, many on a threshold, one step from it in either precision, or on its rounded decimal."""
    rows, random = table(1, 3000)[0], np.random.default_rng(2)
    trees = [term["tree"] for term in stored(model, tmp_path)["model"]["terms"] if "tree" in term]
    branches = [node["branch"] for tree in trees for node in tree if "branch" in node]
    for feature, name in enumerate(X.columns[:3]):
        at = np.array([float(b["rule"]["at_most"]) for b in branches if b["feature"] == feature])
        at = at[np.isfinite(at)]
        near = [
            np.nextafter(exact, exact.dtype.type(end))
            for exact in (at, at.astype("f4"))
            for end in (-1e9, 1e9)
        ]
        if len(at):
            rows.loc[:2000, name] = random.choice(
                np.concatenate([at, at.astype("f4"), at.round(5), *near]), 2001
            )
    return rows


def predictions(model, rows, **options):
    if not isinstance(model, LossmithClassifier):
        return model.predict(rows, **options)
    probabilities = model.predict_proba(rows, **options)
    return probabilities[:, 1] if probabilities.shape[1] == 2 else probabilities


def assert_same(found, expected):
    """To five digits, for any number that is large enough to have that many."""
    np.testing.assert_allclose(
        np.reshape(found, np.shape(expected)), expected, rtol=1e-5, atol=1e-300, equal_nan=False
    )


def in_xgboost(model, tmp_path, **options):
    model.export(tmp_path / "xgb.json", format="xgboost", **options)
    json.loads((tmp_path / "xgb.json").read_text(), parse_constant=pytest.fail)
    return xgboost.Booster(model_file=tmp_path / "xgb.json")


def matrix(rows, **options):
    return xgboost.DMatrix(rows, enable_categorical=True, **options)


def in_onnx(model, tmp_path, **options):
    model.export(tmp_path / "model.onnx", format="onnx", **options)
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    return onnxruntime.InferenceSession(tmp_path / "model.onnx")


def as_numbers(rows, features):
    """Each category as its position among the levels that the exported model lists."""
    columns = [
        rows[info["name"]].astype(str).map({level: at for at, level in enumerate(info["levels"])})
        if info["kind"] == "category"
        else rows[info["name"]]
        for info in json.loads(features)
    ]
    return np.column_stack(columns).astype(float)


def run(session, rows, **inputs):
    if isinstance(rows, pd.DataFrame):
        rows = as_numbers(rows, session.get_modelmeta().custom_metadata_map["lossmith_features"])
    dtype = {"tensor(float)": "f4", "tensor(double)": "f8"}[session.get_inputs()[0].type]
    feed = {
        name: np.reshape(values, (len(rows), -1)) for name, values in {"features": rows, **inputs}.items()
    }
    return session.run(["prediction"], {name: values.astype(dtype) for name, values in feed.items()})[0]


STANDARD = [
    ("absolute", "real"),
    ("poisson", "counts"),
    ("tweedie", "counts"),
    ("logistic", "two"),
    ("focal", "two"),
    ("softplus(f) - y*f", "two"),
    ("predict = 1/(1 + exp(-f)); softplus(f) - y*f", "two"),
    ("softmax", "four"),
    ("logsumexp(f) - f[y]", "four"),
    ("predict = exp(f)/total(exp(f)); logsumexp(f) - f[y]", "four"),
    ("multi_squared", "pair"),
    ("predict = exp(f); total(exp(f) - y*f)", "pair"),
    ("predict = sigmoid(f); total(softplus(f) - y/30*f)", "pair"),
]
OTHERS = [
    ("exponential", "two"),
    ("ordinal", "four"),
    ("normal", "real"),
    ("multi_quantile", "real"),
    ("zero_inflated_poisson", "counts"),
    ("predict = clip(f, -1e9, 1e9); (f - y)^2", "real"),
    ("predict = softmax(2*f); logsumexp(f) - f[y]", "four"),
]


def test_a_shared_tree_is_exported_with_its_offset_in_the_column_that_a_note_names(tmp_path):
    offset = X.tenths.to_numpy() / 10
    model = fit("zero_inflated_poisson", "counts", fit_options={"base_margin": offset})
    expected, columns = model.predict_raw(X, base_margin=offset), np.c_[offset, 0 * offset]
    with pytest.warns(UserWarning, match="goes in column 0"):
        booster = in_xgboost(model, tmp_path, raw=True, unbounded=True)
    np.testing.assert_allclose(booster.predict(matrix(X, base_margin=columns)), expected, atol=1e-5)
    np.testing.assert_allclose(
        run(in_onnx(model, tmp_path, raw=True), X, offset=columns), expected, atol=1e-5
    )


@pytest.mark.parametrize(("loss", "labels"), STANDARD)
def test_xgboost_gives_our_predictions_and_shap_values(loss, labels, tmp_path):
    model = fit(loss, labels)
    booster, rows = in_xgboost(model, tmp_path), awkward_rows(model, tmp_path)
    assert_same(booster.predict(matrix(rows)), predictions(model, rows))
    assert_same(booster.inplace_predict(rows), predictions(model, rows))
    theirs = booster.predict(matrix(rows[::10]), pred_contribs=True)
    ours = model.shap_values(rows[::10])
    np.testing.assert_allclose(theirs, ours, rtol=1e-5, atol=2e-6 * np.abs(ours).max())


@pytest.mark.parametrize(("loss", "labels"), STANDARD + OTHERS)
@pytest.mark.parametrize("double", [False, True])
def test_onnx_runtime_gives_our_predictions(loss, labels, double, tmp_path):
    model = fit(loss, labels)
    session, rows = in_onnx(model, tmp_path, double=double), awkward_rows(model, tmp_path)
    assert session.get_inputs()[0].type == ("tensor(double)" if double else "tensor(float)")
    assert_same(run(session, rows), predictions(model, rows))


def test_the_reference_implementation_of_onnx_agrees(tmp_path):
    model = fit("normal", "real")
    features = in_onnx(model, tmp_path, double=True).get_modelmeta().custom_metadata_map["lossmith_features"]
    rows = awkward_rows(model, tmp_path)[::50]
    (found,) = ReferenceEvaluator(str(tmp_path / "model.onnx")).run(
        None, {"features": as_numbers(rows, features)}
    )
    assert_same(found, model.predict(rows))


@pytest.mark.parametrize(("loss", "labels"), OTHERS)
def test_xgboost_refuses_other_transforms_and_offers_raw_scores(loss, labels, tmp_path):
    model = fit(loss, labels)
    with pytest.raises(ValueError, match=r"none of XGBoost's transforms.*`raw`"):
        in_xgboost(model, tmp_path)
    assert not list(tmp_path.iterdir())
    found = in_xgboost(model, tmp_path, raw=True).predict(matrix(X))
    np.testing.assert_allclose(found, model.predict_raw(X), rtol=1e-5, atol=1e-6)
    assert_same(run(in_onnx(model, tmp_path, raw=True), X), model.predict_raw(X))


@pytest.mark.parametrize(
    "link",
    [
        "[abs(f), sign(f), sqrt(abs(f)), expm1(f/1e9), log1p(f^2/1e9), f^3, 2^f, floor(f), fixed(f), 7]",
        "[sin(f), cos(f), atan(f), sinh(f), cosh(f), tanh(f), sigmoid(20*f), softplus(20*f)]",
        "[atan2(f, 1 - f), atan2(-1, f), interp(f, [-1, 0, 2], [3, 1, 2])]",
        "[i0(f), i1(f), i0e(30*f), i1e(30*f)]",
        "[logaddexp(f, 1), xlogy(f > 0, f), where(1, f, 0)]",
        "[erf(f), erfc(5*f), normal_cdf(5*f), log(normal_cdf(20*f)), lgamma(3*f), log(cosh(f))]",
        "[where(f > 0 and f <= 1 or not f >= -1, f, 2), f == 0, f != 0, min(f, 0), max(f, 0)]",
        "[f + theta, f*median(y), lgamma(f^2 + 1e8 + 2) - lgamma(f^2 + 1e8), log(1 - exp(-abs(f)))]",
    ],
)
def test_onnx_holds_every_function_of_a_link(link, tmp_path):
    model = LossmithRegressor(
        loss=f"theta = learn(1.0); predict = {link}; (f - y)^2 + (theta - 3)^2", n_estimators=15
    )
    model.fit(X, SIGNAL)
    assert_same(run(in_onnx(model, tmp_path, double=True), X), model.predict(X))


def test_offsets_and_columns_are_inputs(tmp_path):
    offset, exposure = np.linspace(-1, 1, len(X)), np.linspace(0.5, 2, len(X))
    model = fit("poisson", "counts", fit_options={"base_margin": offset})
    with pytest.warns(UserWarning) as notes:
        booster = in_xgboost(model, tmp_path)
    assert any("base_margin" in str(note.message) for note in notes)
    assert_same(booster.predict(matrix(X, base_margin=offset)), model.predict(X, base_margin=offset))
    assert_same(run(in_onnx(model, tmp_path), X, offset=offset), model.predict(X, base_margin=offset))

    rows = X.assign(exposure=exposure)
    model = fit("mu = exposure*exp(f); predict = mu; mu - y*log(mu)", "counts", rows)
    assert_same(run(in_onnx(model, tmp_path), X, exposure=exposure), model.predict(rows))


def test_bounds_are_held_by_onnx_and_refused_by_xgboost(tmp_path):
    features, new = np.tile([[0.0, 1], [1, 0], [1, 1]], (100, 1)), np.array([[0.0, 0], [1, 1]])
    model = LossmithRegressor(
        loss="(log1p(f) - log1p(y))^2", n_estimators=200, max_depth=1, learning_rate=0.5
    )
    model.fit(features, 50 * features.prod(axis=1))
    assert_same(run(in_onnx(model, tmp_path), new), model.predict(new))
    with pytest.raises(ValueError, match="no such bounds"):
        in_xgboost(model, tmp_path, raw=True)
    with pytest.warns(UserWarning, match="bounds are left out"):
        unbounded = in_xgboost(model, tmp_path, unbounded=True).inplace_predict(new)
    assert unbounded[0] < -1 < model.predict(new)[0]
    assert_same(run(in_onnx(model, tmp_path, unbounded=True), new), unbounded)


@pytest.mark.parametrize(("loss", "labels"), [("squared", "real"), ("softmax", "four")])
def test_linear_terms_are_held_by_onnx_and_refused_by_xgboost(loss, labels, tmp_path):
    model = fit(loss, labels, learner="linear")
    shifted = fit(loss, labels, X.assign(fine=X.fine + 0.5), {"init_model": model}, learner="linear")
    for each in [model, fit(loss, labels, fit_options={"init_model": shifted})]:
        rows = awkward_rows(each, tmp_path)
        assert_same(run(in_onnx(each, tmp_path, double=True), rows), predictions(each, rows))
        with pytest.raises(ValueError, match="linear terms"):
            in_xgboost(each, tmp_path)


def test_splits_that_need_double_precision(tmp_path):
    features = 1e12 + np.arange(200.0)[:, None]
    model = LossmithRegressor(n_estimators=5).fit(features, np.arange(200) + 1)
    with pytest.raises(ValueError, match=r"`f0`.*single precision"):
        in_xgboost(model, tmp_path)
    with pytest.warns(UserWarning, match="doubles"):
        assert_same(run(in_onnx(model, tmp_path), features), model.predict(features))


@pytest.mark.parametrize("scale", [1e-50, 1e50])
def test_scores_that_need_double_precision(scale, tmp_path):
    model = LossmithRegressor(loss="absolute", n_estimators=5).fit(X, LABELS["real"] * scale)
    with pytest.raises(ValueError, match="single precision"):
        in_xgboost(model, tmp_path)
    assert_same(run(in_onnx(model, tmp_path), X), model.predict(X))


@pytest.mark.parametrize("rounds", [0, 3])
def test_models_without_splits(rounds, tmp_path):
    features = np.ones((len(X), 2))
    file = stored(fit("softmax", "four", features), tmp_path)
    del file["model"]["terms"][4 * rounds :]
    (tmp_path / "model.json").write_text(json.dumps(file))
    model = load(tmp_path / "model.json")
    assert_same(in_xgboost(model, tmp_path).inplace_predict(features), model.predict_proba(features))
    assert_same(run(in_onnx(model, tmp_path), features), model.predict_proba(features))


def test_many_levels_in_deep_trees(tmp_path):
    random = np.random.default_rng(3)
    codes = random.integers(0, 300, (6000, 3))
    rows = pd.DataFrame({f"c{at}": pd.Categorical([f"l{code}" for code in codes[:, at]]) for at in range(3)})
    model = LossmithRegressor(n_estimators=5, max_depth=8).fit(
        rows, random.normal(10, 1, 300)[codes].sum(axis=1)
    )
    assert_same(in_xgboost(model, tmp_path).inplace_predict(rows), model.predict(rows))
    assert_same(run(in_onnx(model, tmp_path), rows), model.predict(rows))


def test_unseen_levels_count_as_missing_when_given_by_position(tmp_path):
    model = fit("squared", "real")
    booster = in_xgboost(model, tmp_path)
    numbers = as_numbers(X, booster.attr("lossmith_features"))
    numbers[:, 3] = len(CITIES) + 64
    expected = model.predict(X.assign(city="Paris"))
    assert_same(booster.inplace_predict(numbers), expected)
    assert_same(run(in_onnx(model, tmp_path), numbers), expected)


def test_names_that_xgboost_forbids_are_kept_aside(tmp_path):
    rows = X[["tenths", "fine"]].rename(columns={"fine": "<script>"})
    model = fit("squared", "real", rows)
    with pytest.warns(UserWarning, match="by position"):
        booster = in_xgboost(model, tmp_path)
    assert "<script>" in booster.attr("lossmith_features")
    assert_same(booster.predict(matrix(rows.to_numpy())), model.predict(rows))


def test_xgboosts_estimators_and_tools_take_the_file(tmp_path):
    rows = X.iloc[:, :3]
    model = fit("softmax", "four", rows)
    booster = in_xgboost(model, tmp_path)
    classifier = xgboost.XGBClassifier()
    classifier.load_model(tmp_path / "xgb.json")
    assert_same(classifier.predict_proba(rows), model.predict_proba(rows))
    assert_same(booster[:4].predict(matrix(rows)), model.predict_proba(rows, rounds=4))
    assert_same(list(booster.get_score(importance_type="total_gain").values()), model.importance("gain"))
    # XGBoost numbers the two sides of "has a value" the other way round.
    rows = rows.iloc[:, :2]
    model = fit("softmax", "four", rows)
    np.testing.assert_array_equal(
        in_xgboost(model, tmp_path).predict(matrix(rows), pred_leaf=True), model.apply(rows)
    )


def counts_table(rng):
    """Mostly zeros, with other values on both sides of them."""
    counts = rng.poisson(1, (800, 6)) * rng.choice([-1.0, 1.0], (800, 6))
    return counts, 20 + 2 * (counts[:, 0] > 0) + counts[:, 1] - abs(counts[:, 2])


def test_entries_that_a_sparse_matrix_leaves_out_go_where_zero_goes(rng, tmp_path):
    dense, y = counts_table(rng)
    rows = sparse.csr_matrix(dense)
    LossmithRegressor(n_estimators=10).fit(rows, y).save(tmp_path / "model.json")
    trained_dense = LossmithRegressor(n_estimators=10).fit(dense, y)
    continued = LossmithRegressor(n_estimators=5).fit(rows, y, init_model=trained_dense)
    for model, options in [
        (load(tmp_path / "model.json"), {}),
        (continued, {}),
        (trained_dense, {"sparse": True}),
    ]:
        booster = in_xgboost(model, tmp_path, **options)
        for given in (rows, dense):
            assert_same(booster.predict(matrix(given)), model.predict(rows))
            assert_same(booster.inplace_predict(given), model.predict(rows))


def test_nan_in_a_sparse_matrix_needs_a_choice(rng, tmp_path):
    dense, y = counts_table(rng)
    dense[::4, 3], y[::4] = np.nan, y[::4] + 5
    model = LossmithRegressor(n_estimators=10).fit(sparse.csr_matrix(dense), y)
    with pytest.raises(ValueError, match=r"NaN in `f3`.*`sparse`"):
        in_xgboost(model, tmp_path)
    assert_same(in_xgboost(model, tmp_path, sparse=False).inplace_predict(dense), model.predict(dense))
    found = in_xgboost(model, tmp_path, sparse=True).inplace_predict(sparse.csr_matrix(dense))
    assert_same(found, model.predict(np.nan_to_num(dense)))


def ordered_labels(names):
    ranks = np.digitize(SIGNAL, np.quantile(SIGNAL, np.linspace(0, 1, len(names) + 1)[1:-1]))
    return pd.Categorical.from_codes(ranks, names, ordered=True)


TWO, FOUR = ["low", "high"], ["low", "mid", "high", "extreme"]


@pytest.mark.parametrize(
    ("loss", "names", "suits_xgboost"),
    [
        ("logistic", TWO, True),
        ("hinge", TWO, True),
        ("softmax", TWO, True),
        ("softmax", FOUR, True),
        ("ordinal", FOUR, False),
        ("squared", TWO, False),
        ("poisson", TWO, False),
        ("predict = 3*f; total((3*f - one_hot(y))^2)", FOUR, False),
    ],
)
def test_exports_give_the_columns_of_predict_proba(loss, names, suits_xgboost, tmp_path):
    model = LossmithClassifier(loss, n_estimators=30, learning_rate=0.3).fit(X, ordered_labels(names))
    expected = model.predict_proba(X)[:, -len(model.prediction_names_) :]
    session = in_onnx(model, tmp_path, double=True)
    np.testing.assert_allclose(run(session, X), expected, atol=1e-12)
    assert json.loads(session.get_modelmeta().custom_metadata_map["lossmith_classes"]) == sorted(names)
    assert_same(run(in_onnx(model, tmp_path, raw=True, double=True), X), model.predict_raw(X))
    if suits_xgboost:
        booster = in_xgboost(model, tmp_path)
        assert_same(booster.predict(matrix(X)), expected)
        assert json.loads(booster.attr("lossmith_classes")) == sorted(names)
    else:
        with pytest.raises(ValueError, match="`raw`"):
            in_xgboost(model, tmp_path)


def test_a_note_says_how_an_offset_follows_sorted_classes(tmp_path):
    offset = np.linspace(-1, 1, len(X))
    model = LossmithClassifier(n_estimators=5).fit(X, ordered_labels(TWO), base_margin=offset)
    with pytest.warns(UserWarning, match="pass its negative"):
        booster = in_xgboost(model, tmp_path)
    expected = predictions(model, X, base_margin=offset)
    assert_same(booster.predict(matrix(X, base_margin=-offset)), expected)
    assert_same(run(in_onnx(model, tmp_path), X, offset=offset), expected)


LEVELS = {
    **{name: np.array([2, 5, 10, 30, 100], name) for name in np.typecodes["AllInteger"][:8]},
    "negative": np.array([-20, -3, 0, 7, 11]),
    "digits": ["10", "100", "2", "30", "5"],
    "unsorted": ["one", "two", "three", "four", "five"],
}


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("levels", LEVELS.values(), ids=LEVELS)
def test_xgboost_takes_the_training_frame_by_names_and_by_codes(levels, ordered, rng, tmp_path):
    # No training row has the third level.
    codes = rng.choice([-1, 0, 1, 3, 4], 400)
    rows = pd.DataFrame(
        {"shop": pd.Categorical.from_codes(codes, levels, ordered), "x": rng.normal(size=400)}
    )
    weighted = rows.assign(weight=0.2)[["weight", "shop", "x"]]
    model = LossmithRegressor(n_estimators=10).fit(
        weighted, 20 + codes**2 % 7 + rows.x, sample_weight="weight"
    )
    model.save(tmp_path / "model.json")
    rows.loc[:20, "shop"] = levels[2]
    booster, expected = in_xgboost(load(tmp_path / "model.json"), tmp_path), model.predict(rows)
    assert_same(booster.predict(matrix(rows)), expected)
    # This is what XGBoost before 3.1 makes of the frame.
    by_code = np.c_[rows.shop.cat.codes.replace(-1, np.nan), rows.x]
    assert_same(booster.inplace_predict(by_code), expected)


def test_whole_numbers_that_came_as_text_get_codes_in_their_order(rng, tmp_path):
    shops = rng.choice([5, 30, 100, -2], 400)
    model = LossmithRegressor(n_estimators=5).fit(pd.DataFrame({"shop": shops.astype(str)}), 200 + shops)
    rows = pd.DataFrame({"shop": pd.Categorical(shops)})
    booster = in_xgboost(model, tmp_path)
    assert_same(booster.predict(matrix(rows)), model.predict(rows))
    assert_same(booster.inplace_predict(rows.shop.cat.codes.to_numpy()[:, None]), model.predict(rows))


@pytest.mark.parametrize(("loss", "labels"), [STANDARD[at] for at in (0, 1, 3, 7, 10)])
def test_treelite_takes_an_export_by_codes(loss, labels, tmp_path):
    model = fit(loss, labels)
    with pytest.warns(UserWarning, match="not matched by name"):
        booster = in_xgboost(model, tmp_path, codes=True)
    rows = awkward_rows(model, tmp_path)
    numbers = as_numbers(rows, booster.attr("lossmith_features")).astype("f4")
    served = treelite.frontend.load_xgboost_model(tmp_path / "xgb.json")
    assert_same(treelite.gtil.predict(served, numbers, nthread=1), predictions(model, rows))
    assert_same(booster.inplace_predict(numbers), predictions(model, rows))


@pytest.mark.parametrize("side", [1, -1])
def test_no_root_in_onnx_has_children_with_equal_numbers(side, rng, tmp_path):
    """ONNX Runtime 1.21 to 1.23 would take it for a leaf."""
    features = rng.normal(size=(500, 2))
    y = 20 + np.where(side * features[:, 0] > 0, 10 + features[:, 1], 0)
    model = LossmithRegressor(n_estimators=6, max_leaves=3).fit(features, y)
    assert_same(run(in_onnx(model, tmp_path), features), model.predict(features))
    (node,) = (
        each for each in onnx.load(tmp_path / "model.onnx").graph.node if each.op_type == "TreeEnsemble"
    )
    lists = {attribute.name: attribute.ints for attribute in node.attribute}
    assert any(
        lists["nodes_trueleafs"][root] != lists["nodes_falseleafs"][root] for root in lists["tree_roots"]
    )
    assert all(
        lists["nodes_truenodeids"][root] != lists["nodes_falsenodeids"][root] for root in lists["tree_roots"]
    )


@pytest.mark.parametrize(
    ("shift", "unit", "scale", "expected"),
    [
        (0, 1, 1, "float"),
        (50, 10, 1, "float"),
        (1.7e9, 600, 1, "double"),
        (0, 1e-50, 1, "double"),
        (0, 1e50, 1, "double"),
        (0, 1, 1e50, "double"),
    ],
)
def test_linear_terms_count_in_the_choice_of_doubles(shift, unit, scale, expected, rng, tmp_path):
    standard = rng.normal(size=(300, 2))
    features = shift + unit * standard
    model = LossmithRegressor(learner="linear", n_estimators=30).fit(
        features, scale * (20 + standard @ [2, -1])
    )
    session = in_onnx(model, tmp_path)
    assert session.get_inputs()[0].type == f"tensor({expected})"
    assert_same(run(session, features), model.predict(features))


def test_an_unknown_format_names_the_known_ones(tmp_path):
    with pytest.raises(ValueError, match="`xgboost` and `onnx`"):
        fit("squared", "real").export(tmp_path / "model.pmml", format="pmml")
