"""SHAP values, leaves, the dump, the report and notebook displays."""

from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from lossmith import Loss, LossmithClassifier, LossmithRegressor
from sklearn.exceptions import NotFittedError

HOSTILE = ["<script>alert(1)</script>", '"><img src=x onerror=alert(1)>', "=1+1"]
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(400, 3))
Y = X[:, 0] + X[:, 1] * X[:, 2] + RANDOM.normal(0, 0.1, 400)


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, text):
        self.text += text


def test_shap_values_add_up_with_an_offset_and_on_sparse_rows():
    offset = X[:, 0] / 2
    model = LossmithRegressor(loss="huber", n_estimators=20).fit(X, Y, base_margin=offset)
    values = model.shap_values(X, base_margin=offset)
    assert values.shape == (400, 4)
    np.testing.assert_allclose(values.sum(axis=1), model.predict_raw(X, base_margin=offset), atol=1e-12)
    np.testing.assert_array_equal(model.shap_values(scipy.sparse.csr_array(X), base_margin=offset), values)
    with pytest.raises(ValueError, match="offset"):
        model.shap_values(X)


def test_several_outputs_have_an_axis_of_their_own():
    model = LossmithClassifier(n_estimators=6).fit(X, np.digitize(Y, [-1, 1]))
    values = model.shap_values(X, rounds=4)
    assert values.shape == (400, 3, 4)
    np.testing.assert_allclose(values.sum(axis=2), model.predict_raw(X, rounds=4), atol=1e-12)
    assert model.apply(X).shape == (400, 18)


def test_the_dump_holds_the_value_of_each_leaf_that_apply_names():
    model = LossmithRegressor(n_estimators=1).fit(X, Y)
    lines = [line.split() for line in model.dump().splitlines() if "leaf=" in line]
    values = {int(words[0].rstrip(":")): float(words[1].removeprefix("leaf=")) for words in lines}
    np.testing.assert_array_equal(
        [model.base_score_ + values[at] for at in model.apply(X)[:, 0]], model.predict(X)
    )


def test_names_stay_text_in_every_page(tmp_path):
    names = np.array(HOSTILE)
    rows = pd.DataFrame(X, columns=HOSTILE).assign(level=names[np.digitize(Y, [-0.5, 0.5])])
    labels = names[np.digitize(Y, [-1, 1])]
    loss = Loss(f"# {HOSTILE[0]}\nlogsumexp(f) - f[y]")
    model = LossmithClassifier(loss=loss, n_estimators=5).fit(rows, labels)
    report = model.report(tmp_path / "report.html", rows, labels, title=HOSTILE[0])
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == report
    for page in map(Parsed, [report, model.report(), model._repr_html_(), loss._repr_html_()]):
        assert not {"script", "img", "link", "iframe"} & set(page.tags)
        assert not {"src", "href", "onerror"} & page.attributes
        assert HOSTILE[0] in page.text
    assert all(name in Parsed(report).text for name in HOSTILE)
    assert Parsed(report._repr_html_()).tags == ["iframe"]


def test_the_report_grows_with_what_it_is_given():
    model = LossmithRegressor(n_estimators=200, early_stopping_rounds=3)
    model.fit(X[:300], Y[:300], eval_set=[(X[300:], Y[300:])])
    pages = [model.report(), model.report(X=X), model.report(X=X, y=Y)]
    assert ["<h2>SHAP values" in page for page in pages] == [False, True, True]
    assert ["Residuals" in page for page in pages] == [False, False, True]
    assert f"best round: {model.best_iteration_ + 1}" in pages[0]
    with pytest.raises(TypeError, match="first argument"):
        model.report(X, Y)


@pytest.mark.parametrize("name", Loss.catalogue())
def test_every_loss_of_the_catalogue_draws_itself(name):
    page = Parsed(Loss(name)._repr_html_())
    assert page.tags.count("svg") >= 3
    assert "Hessian" in page.text


def test_only_a_fitted_model_has_its_own_display():
    model = LossmithRegressor(n_estimators=3)
    assert "Share of gain" not in model._repr_mimebundle_()["text/html"]
    with pytest.raises(NotFittedError):
        model.dump()
    assert "Share of gain" in model.fit(X, Y)._repr_mimebundle_()["text/html"]


def test_a_large_table_is_explained_as_its_parts_are(table, rng):
    model = LossmithRegressor(n_estimators=1500, max_depth=1).fit(*table)
    X, margin = rng.normal(size=(6000, 4)), rng.normal(size=6000)
    parts = [
        model.shap_values(X[at : at + 1000], base_margin=margin[at : at + 1000])
        for at in range(0, 6000, 1000)
    ]
    assert np.array_equal(model.shap_values(X, base_margin=margin), np.concatenate(parts))
    margin[5000] = np.nan
    with pytest.raises(ValueError, match="row 5000"):
        model.shap_values(X, base_margin=margin)
