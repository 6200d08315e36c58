"""The two forms of the model file, and pickles."""

import json
import pickle
from pathlib import Path

import lossmith
import numpy as np
import pandas as pd
import pytest
import xgboost
from lossmith import LossmithClassifier, LossmithRegressor
from lossmith.callbacks import Checkpoint
from numpy.testing import assert_array_equal


@pytest.fixture
def frame(rng):
    X = pd.DataFrame(rng.normal(size=(2000, 3)), columns=["a", "b", "c"])
    y = np.sin(3 * X["a"]) + X["b"] * X["c"] + rng.normal(size=len(X))
    X["shop"] = pd.Categorical(rng.integers(40, size=len(X)).astype(str))
    X.loc[::7, "b"] = np.nan
    return X, y + X["shop"].cat.codes % 3


def test_both_forms_and_a_pickle_give_the_same_bits(frame, rng, tmp_path):
    X, y = frame
    weights = rng.uniform(0.5, 2, len(y))
    model = LossmithClassifier(n_estimators=8).fit(X, np.digitize(y, [0, 2]), sample_weight=weights)
    model.save(binary := tmp_path / "m.lossmith")
    model.save(text := tmp_path / "m.json")
    assert json.loads(text.read_text())["format"] == "lossmith"
    assert binary.read_bytes() in pickle.dumps(model)
    for copy in [lossmith.load(binary), lossmith.load(text), pickle.loads(pickle.dumps(model))]:
        assert_array_equal(copy.predict_proba(X), model.predict_proba(X))
        assert_array_equal(copy.shap_values(X[:50]), model.shap_values(X[:50]))
        assert_array_equal(copy.apply(X), model.apply(X))
        assert_array_equal(copy.feature_importances_, model.feature_importances_)
        assert copy.evals_result_ == model.evals_result_


def test_the_binary_form_is_at_most_half_of_xgboosts(frame, rng, tmp_path):
    X, y = frame
    X = X.drop(columns="shop")
    model = LossmithRegressor(n_estimators=30, max_depth=8).fit(X, y, sample_weight=rng.uniform(1, 2, len(y)))
    model.save(ours := tmp_path / "m.lossmith")
    model.export(tmp_path / "xgb.json", format="xgboost")
    xgboost.Booster(model_file=tmp_path / "xgb.json").save_model(theirs := tmp_path / "xgb.ubj")
    assert ours.stat().st_size <= theirs.stat().st_size / 2


def test_a_binary_checkpoint_resumes(frame, tmp_path):
    X, y = frame
    path, model = tmp_path / "run.lossmith", LossmithRegressor("huber", n_estimators=10)
    expected = model.fit(X, y).predict(X)
    model.set_params(callbacks=[Checkpoint(path, every=2), lambda state: state.done == 5]).fit(X, y)
    assert path.read_bytes().startswith(b"\x89lossmith")
    assert_array_equal(model.set_params(callbacks=None).fit(X, y, resume=path).predict(X), expected)


def test_a_damaged_file_is_refused_with_its_name(frame, tmp_path):
    LossmithRegressor(n_estimators=2).fit(*frame).save(path := tmp_path / "m.lossmith")
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(ValueError, match=r"m\.lossmith: the file is cut short: 10 bytes"):
        lossmith.load(path)


@pytest.mark.parametrize("release", ["0.1.0"])
def test_pickles_of_earlier_releases_open(release):
    cases = pickle.loads((Path(__file__).parent / "pickles" / f"{release}.pickle").read_bytes())
    assert len(cases) == 4
    for model, rows, expected in cases:
        rows = np.array(rows)
        assert model.predict(rows).tolist() == expected
        assert pickle.loads(pickle.dumps(model)).predict(rows).tolist() == expected
        assert model.get_params()["n_estimators"] == 2
        assert model.fit(rows, np.arange(len(rows)) % 2).n_features_in_ == 2
