"""What users of XGBoost, pandas and scikit-learn do without reading the manual."""

import os

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lossmith import Checkpoint, Loss, LossmithClassifier, LossmithRegressor, cv, load
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import get_scorer, log_loss
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

GRADES = ["none", "low", "mid", "high"]


@pytest.mark.parametrize(
    "ordered",
    [
        lambda names: pd.Series(pd.Categorical(names, GRADES, ordered=True)),
        lambda names: pd.Categorical(names, GRADES, ordered=True),
        lambda names: pl.Series(names, dtype=pl.Enum(GRADES)),
    ],
    ids=["series", "categorical", "enum"],
)
def test_the_loss_sees_ordered_labels_in_their_order(ordered, table, tmp_path):
    X, ranks = table[0], np.digitize(table[1], [-1, 2])
    names = np.array(GRADES)[ranks + 1]
    y = ordered(names.tolist())
    numbered = LossmithClassifier("ordinal", n_estimators=10).fit(X, ranks)
    LossmithClassifier("ordinal", n_estimators=10).fit(X, y).save(tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    assert model.class_order_.tolist() == ["low", "mid", "high"]
    assert list(model.constants_) == ["steps[0]", "steps[1]", "cuts[0]", "cuts[1]"]
    assert model.classes_.tolist() == ["high", "low", "mid"]
    assert_array_equal(model.predict_raw(X), numbered.predict_raw(X))
    assert_array_equal(model.predict(X), np.array(GRADES)[numbered.predict(X) + 1])
    assert_array_equal(list(model.staged_predict_proba(X))[-1], numbered.predict_proba(X)[:, [2, 0, 1]])
    assert log_loss(names, model.predict_proba(X)) == pytest.approx(model.evaluate(X, y)["loss"])
    by_name, by_number = (cv(X, each, "ordinal", folds=2, n_estimators=3)[0] for each in (y, ranks))
    assert by_name.mean == by_number.mean


@pytest.mark.parametrize(
    "scorer", [get_scorer("roc_auc"), get_scorer("neg_log_loss"), Loss("focal").scorer()]
)
def test_scorers_are_right_on_two_ordered_classes(scorer, table):
    X, high = table[0], table[1] > 0
    y = pd.Series(pd.Categorical.from_codes(high.astype(int), ["low", "high"], ordered=True))
    model = make_pipeline(LossmithClassifier(n_estimators=3))
    assert scorer(model.fit(X, y), X, y) == pytest.approx(scorer(model.fit(X, high), X, high))


def test_the_bands_of_pandas_cut_are_classes(table):
    X, bands = table[0], pd.cut(table[1], [-99, -1, 2, 10, 99])
    model = LossmithClassifier("ordinal", n_estimators=30).fit(X, bands)
    assert model.class_order_.tolist()[:3] == ["(-99, -1]", "(-1, 2]", "(2, 10]"]
    assert np.mean(model.predict(X) == bands.astype(str)) > 0.9


@pytest.fixture
def policies(table, rng):
    X = pd.DataFrame(table[0], columns=list("abcd"))
    offset, weight = np.log(rng.uniform(0.1, 1, len(X))), rng.integers(1, 4, len(X))
    return X, rng.poisson(np.exp(offset + X.a)), offset, weight


def test_the_offset_and_the_weight_may_be_named_columns(policies):
    X, y, offset, weight = policies
    whole = X.assign(log_years=offset, w=weight)
    named, plain = (LossmithRegressor("poisson", n_estimators=5) for _ in range(2))
    named.fit(whole, y, sample_weight="w", base_margin="log_years", eval_set=[(whole, y)])
    plain.fit(X, y, sample_weight=weight, base_margin=offset)
    expected = plain.predict(X, base_margin=offset)
    assert named.feature_names_in_.tolist() == list("abcd")
    for rows in (600, 1):
        assert_array_equal(named.predict(whole[:rows].drop(columns="w")), expected[:rows])
    assert_allclose(named.predict(X, base_margin=0.0), expected / np.exp(offset))
    assert_array_equal(named.apply(X), plain.apply(X))
    loss = plain.evaluate(X, y, sample_weight=weight, base_margin=offset)["loss"]
    assert named.evaluate(whole, y)["loss"] == loss
    assert named.evals_result_["validation_0"]["loss"][-1] == pytest.approx(loss)
    assert cross_val_score(named, whole, y, params={"base_margin": "log_years"}, cv=2).min() > 0
    with pytest.raises(ValueError, match="no column `log_years`, which is the offset"):
        named.predict(X[:1])


def test_one_number_is_every_rows_exposure(policies):
    X, y, offset, _ = policies
    model = LossmithRegressor("mu = years*exp(f); predict = mu; mu - y*log(mu)", n_estimators=5)
    whole = X.assign(years=np.exp(offset))
    yearly = model.fit(whole, y).predict(X, columns={"years": 1})
    assert_allclose(yearly * whole.years, model.predict(whole))
    assert_allclose(model.predict(whole[:1], columns={"years": 1}), yearly[:1])
    assert_array_equal(model.predict(whole[:1]), model.predict(whole)[:1])


def test_a_search_reaches_the_parameters_of_the_loss(table):
    scoring = Loss("quantile", alpha=0.9).scorer()
    search = GridSearchCV(
        LossmithRegressor("quantile", n_estimators=20), {"loss__alpha": [0.1, 0.9]}, scoring=scoring, cv=2
    )
    assert search.fit(*table).best_estimator_.loss == Loss("quantile", alpha=0.9)


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("eta", "use `learning_rate`"),
        ("alpha", "`alpha` of the loss"),
        ("max_dept", "did you mean `max_depth`"),
    ],
)
def test_another_name_for_a_parameter_points_to_ours(name, advice, table):
    with pytest.raises(TypeError, match=advice):
        LossmithRegressor(**{name: 1})
    with pytest.raises(ValueError, match=advice):
        LossmithRegressor().set_params(**{name: 1})
    with pytest.raises(ValueError, match=advice):
        cv(*table, **{name: 1})


def test_importance_has_xgboosts_names_too(table):
    model = LossmithRegressor(n_estimators=3).fit(*table)
    assert_array_equal(model.importance("weight"), model.importance("count"))
    assert_array_equal(model.importance("total_gain"), model.importance("gain"))


def test_a_file_that_is_no_model_is_named_as_such(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"No such file|cannot find"):
        load(tmp_path / "model.json")
    for text in ['{"learner": {}, "version": [3, 0, 0]}', "a,b\n1,2\n"]:
        (tmp_path / "model.json").write_text(text)
        with pytest.raises(ValueError, match="lossmith did not write this file"):
            load(tmp_path / "model.json")


def test_a_continued_fit_keeps_the_named_columns(policies):
    X, y, offset, weight = policies
    whole, roles = (
        X.assign(years=np.exp(offset), w=weight),
        {"base_margin": "log(years)", "sample_weight": "w"},
    )
    model = LossmithRegressor("poisson", n_estimators=3)
    first = LossmithRegressor("poisson", n_estimators=3).fit(whole, y, **roles)
    expected = model.fit(whole, y, init_model=first, **roles).predict(whole)
    assert_array_equal(model.fit(whole, y, init_model=first, eval_set=[(whole, y)]).predict(whole), expected)
    assert_allclose(model.predict(whole[:1].assign(years=1.0)), expected[:1] / whole.years[0])


def test_an_exposure_that_the_loss_does_not_read_is_pointed_out(policies):
    X, y, offset, _ = policies
    with pytest.warns(UserWarning, match="does not read the column `exposure`"):
        LossmithRegressor("poisson", n_estimators=1).fit(X, y, columns={"exposure": np.exp(offset)})


def test_long_ids_do_not_merge_their_groups(table):
    X, y, group = table[0], np.digitize(table[1], [-1, 2]), np.arange(600) % 30
    model, ids = LossmithRegressor("pairwise", n_estimators=2), 10**18 + group
    with pytest.raises(ValueError, match="too large to tell apart; read it as text"):
        model.fit(X, y, group=ids)
    assert_allclose(
        model.fit(X, y, group=ids.astype(str)).predict(X), model.fit(X, y, group=group).predict(X)
    )


def test_classes_that_are_all_missing_are_named_as_such(table):
    with pytest.raises(ValueError, match="every label is missing"):
        LossmithClassifier().fit(table[0], np.full(600, np.nan))


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no device that is always full")
def test_a_full_disk_at_a_checkpoint_does_not_lose_the_fit(table):
    checkpoint = Checkpoint("/dev/full", every=2)
    with pytest.warns(UserWarning, match="training goes on"):
        assert LossmithRegressor(n_estimators=3, callbacks=[checkpoint]).fit(*table).n_estimators_ == 3
    with pytest.raises(TypeError, match="a list of functions"):
        LossmithRegressor(callbacks=checkpoint).fit(*table)


def test_constraints_on_an_array_may_be_a_map_of_positions(table):
    by_map, by_list = (
        LossmithRegressor(n_estimators=5, monotone_constraints=each).fit(*table)
        for each in ({1: -1}, [0, -1, 0, 0])
    )
    assert_array_equal(by_map.predict(table[0]), by_list.predict(table[0]))


def test_each_output_may_have_a_named_offset(policies):
    X, y, offset, _ = policies
    whole, model = X.assign(first=offset, second=-offset), LossmithRegressor("normal", n_estimators=3)
    margin = np.column_stack([offset, -offset])
    expected = model.fit(X, y, base_margin=margin).predict(X, base_margin=margin)
    model.fit(whole, y, base_margin=["first", "second"], eval_set=[(whole, y)])
    assert_array_equal(model.predict(whole), expected)
    assert_array_equal(model.predict(whole[:2]), expected[:2])


@pytest.mark.parametrize(
    ("verbose", "shows"), [(-1, False), (0, False), (None, False), (1, True), (True, True)]
)
def test_verbose_is_silent_below_one(verbose, shows, table, capsys):
    LossmithRegressor(n_estimators=2, verbose=verbose).fit(*table)
    assert bool(capsys.readouterr().err) == shows
    LossmithRegressor(n_estimators=2).fit(*table, verbose=verbose)
    assert bool(capsys.readouterr().err) == shows
