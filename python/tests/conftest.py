import subprocess
import sys
import textwrap

import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def table(rng):
    """Features, and labels that depend on the first three."""
    X = rng.normal(size=(600, 4))
    return X, 3 * X[:, 0] + np.sin(2 * X[:, 1]) + X[:, 0] * X[:, 2] + rng.normal(scale=0.3, size=600)


@pytest.fixture
def run_python(tmp_path):
    """Runs code in a new process, in `tmp_path`, and returns what it printed."""

    def run(code):
        script = tmp_path / "script.py"
        script.write_text(textwrap.dedent(code), encoding="utf-8")
        done = subprocess.run(
            [sys.executable, script], cwd=tmp_path, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run
