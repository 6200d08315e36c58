import numpy as np
import pandas as pd
import pytest
from lossmith import Loss, LossmithRegressor, TraceError, cv, diagnose, load
from numpy.testing import assert_allclose
from sklearn.model_selection import GroupKFold

rng = np.random.default_rng(0)
PEOPLE = pd.DataFrame({"age": rng.random(400), "sex": rng.choice(["Female", "Male", None], 400)})
Y = PEOPLE.age + rng.normal(0, 0.1, 400)
FORMULA = 'p = f + 2*(sex == "Female"); predict = p; where(sex != "Male", 3, 1)*(p - y)^2'


def fit(loss, X=PEOPLE, **data):
    return LossmithRegressor(loss, n_estimators=10).fit(X, Y, **data)


def test_a_level_is_a_column_of_flags(tmp_path):
    flags = PEOPLE[["age"]].assign(female=PEOPLE.sex == "Female", male=PEOPLE.sex == "Male")
    expected = fit("p = f + 2*female; predict = p; where(male, 1, 3)*(p - y)^2", flags).predict(flags)
    fit(FORMULA).save(tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    assert list(model.feature_names_in_) == ["age"]
    assert_allclose(model.predict(PEOPLE), expected)
    assert_allclose(model.predict(PEOPLE.astype({"sex": "category"})), expected)
    for row in range(8):
        assert_allclose(model.predict(PEOPLE[row : row + 1]), expected[row])


def test_a_function_compares_with_a_level():
    def cost(f, y, sex):
        return np.where(sex == "Female", 3, 1) * np.abs(f - y)

    expected = fit("w*abs(f - y)", PEOPLE[["age"]], columns={"w": np.where(PEOPLE.sex == "Female", 3, 1)})
    assert_allclose(fit(cost).predict(PEOPLE), expected.predict(PEOPLE))


def test_a_misspelt_level_and_a_column_of_numbers_are_refused():
    with pytest.raises(ValueError, match=r"no training row has.*`Female`"):
        fit(FORMULA.replace("Female", "Femal"))
    with pytest.raises(ValueError, match=r"`sex`.*holds numbers"):
        fit(FORMULA, PEOPLE.assign(sex=1.0))


def test_one_level_stands_for_every_row():
    model = fit(FORMULA)
    expected = model.predict(PEOPLE.assign(sex="Female"))
    assert_allclose(model.predict(PEOPLE, columns={"sex": "Female"}), expected)
    assert Loss(FORMULA).derivatives(0, 1, sex="Male").value == 1


def test_a_metric_reads_columns_that_the_model_does_not():
    model, X = fit("squared", PEOPLE[["age"]]), PEOPLE.assign(cost=np.arange(400))
    expected = np.mean((X.sex == "Female") * X.cost * abs(model.predict(X) - Y))
    metric = '(sex == "Female")*cost*abs(f - y)'
    assert model.evaluate(X, Y, metric)[metric] == pytest.approx(expected)


def test_the_scorer_and_a_splitter_match_names_as_training_does():
    X = PEOPLE.assign(town=np.arange(400) % 7)
    shouted, model, scorer = X.rename(columns=str.upper), fit("squared", X[["age"]]), Loss(FORMULA).scorer()
    assert scorer(model, shouted, Y) == scorer(model, X, Y)
    first, second = (cv(it, Y, folds=GroupKFold(2), group="town", n_estimators=3)[0] for it in (X, shouted))
    assert first.mean == second.mean


def test_levels_have_no_order_in_a_function():
    with pytest.raises(TraceError, match=r"np\.isin"):
        Loss(lambda f, y, size: np.where(size >= "L", 2, 1) * (f - y) ** 2)


def test_a_misspelt_level_is_refused_outside_a_fit_too():
    loss, columns = Loss('(1 + (sex == "Femal"))*(f - y)^2'), {"sex": PEOPLE.sex}
    with pytest.raises(ValueError, match="no training row has"):
        diagnose(loss, Y, columns=columns)
    with pytest.raises(ValueError, match="no training row has"):
        loss.base_score(Y, columns=columns)
    with pytest.raises(ValueError, match="spells `female`"):
        fit(FORMULA).predict(PEOPLE.assign(sex=PEOPLE.sex.str.lower()))


def test_a_prediction_that_rises_for_one_level_and_falls_for_another_cannot_be_monotone():
    loss = 'p = f*(1 - 2*(sex == "Male")); predict = p; (p - y)^2'
    with pytest.raises(ValueError, match="both rise and fall"):
        LossmithRegressor(loss, monotone_constraints={"age": 1}).fit(PEOPLE, Y)


def test_a_position_after_a_column_of_the_loss_is_ambiguous():
    X = pd.DataFrame({"amount": 1.0, "zip": np.arange(400) % 7, "age": PEOPLE.age})
    with pytest.raises(ValueError, match="`zip` among the columns, but `age` among the features"):
        LossmithRegressor("amount*(f - y)^2", categorical_features=[1]).fit(X, Y)
