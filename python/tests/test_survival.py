"""Cox's loss with delayed entry and tied times."""

import numpy as np
import pytest
from lossmith import LossmithRegressor


def log_hazard_ratio(loss, x, time, **columns):
    model = LossmithRegressor(loss, n_estimators=30, learning_rate=0.5, max_depth=1)
    low, high = model.fit(x[:, None], time, columns=columns).predict_raw([[0], [1]])
    return high - low


def test_delayed_entry_undoes_the_bias_of_late_recruits(rng):
    x = rng.integers(2, size=12000)
    time, entry = rng.exponential(np.exp(-x)), x * rng.random(12000)
    x, time, entry = (each[entry < time] for each in (x, time, entry))
    assert log_hazard_ratio("cox_entry", x, time, event=1, entry=entry) == pytest.approx(1, abs=0.08)
    assert log_hazard_ratio("cox", x, time, event=1) < 0.6
    with pytest.raises(ValueError, match=r"row 0\b.*entry < y"):
        log_hazard_ratio("cox_entry", x, time, event=1, entry=time)


def test_efrons_rule_shrinks_an_effect_less_under_ties(rng):
    x = rng.integers(2, size=8000)
    time = np.ceil(4 * rng.exponential(np.exp(-x)))
    efron, breslow = (log_hazard_ratio(loss, x, time, event=1) for loss in ("cox_efron", "cox"))
    assert efron == pytest.approx(1, abs=0.08)
    assert breslow < efron - 0.1
