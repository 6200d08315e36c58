"""Test loss of the command line against LightGBM's, at the same settings, on real tables as they are saved.

    cargo build --release -p lossmith-cli
    python benches/real_tables_cli.py DATA_FOLDER

Each table's lines are dealt into five folds, and both libraries train and test on the same ones. The exit
status is 1 if lossmith's loss is more than 2% above LightGBM's on any table.
"""

import argparse
import gzip
import io
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from sklearn import metrics

FOLDS = 5
TOLERANCE = 1.02
SETTINGS = {"n_estimators": 100, "learning_rate": 0.1, "max_depth": 6, "min_child_samples": 20}

# By lossmith's name: LightGBM's objective, and the test loss of labels and predictions.
LOSSES: dict[str, tuple[str, Callable[..., float]]] = {
    "squared": ("regression", metrics.mean_squared_error),
    "logistic": ("binary", metrics.log_loss),
    "poisson": ("poisson", metrics.mean_poisson_deviance),
    "tweedie": ("tweedie", lambda y, mu: metrics.mean_tweedie_deviance(y, mu, power=1.5)),
}
WITH_EXPOSURE = {"poisson": "mu - y*log(mu)", "tweedie": "2*sqrt(mu) + 2*y/sqrt(mu)"}


@dataclass
class Task:
    file: str
    target: str
    loss: str
    exposure: str | None = None
    drop: str | None = None


TASKS = [
    Task("california.csv", "MedHouseVal", "squared"),
    Task("california_raw.csv", "median_house_value", "squared"),
    Task("bike_hour.csv", "cnt", "squared"),
    Task("bike_hour.csv", "cnt", "poisson"),
    Task("abalone.csv", "rings", "squared"),
    Task("winequality-red.csv", "quality", "squared"),
    Task("winequality-white.csv", "quality", "squared"),
    Task("adult.csv.gz", "income", "logistic"),
    Task("mammography.csv", "label", "logistic"),
    Task("higgs_sample.csv", "label", "logistic"),
    Task("support.csv", "event", "logistic", drop="time"),
    Task("datacar.csv", "numclaims", "poisson", "exposure", drop="claimcst0"),
    Task("datacar.csv", "claimcst0", "tweedie", "exposure", drop="numclaims"),
    Task("fremtpl2_freq.csv.gz", "ClaimNb", "poisson", "Exposure"),
]


def lossmith_predictions(binary: str, task: Task, train: bytes, test: bytes) -> np.ndarray:
    loss = task.loss
    if task.exposure:
        loss = f"mu = {task.exposure}*exp(f); predict = mu; {WITH_EXPOSURE[task.loss]}"
    options = [f"--{name}={value}" for name, value in SETTINGS.items()]
    options += ["--target", task.target, "--loss", loss, *(["--drop", task.drop] if task.drop else [])]

    def run(*arguments: str, table: bytes) -> bytes:
        done = subprocess.run([binary, *arguments], input=table, capture_output=True)
        if done.returncode:
            sys.exit(done.stderr.decode())
        return done.stdout

    with tempfile.TemporaryDirectory() as folder:
        model = f"{folder}/model.json"
        run("train", "-", *options, "-o", model, table=train)
        return pd.read_csv(io.BytesIO(run("predict", model, "-", table=test)))["prediction"].to_numpy()


def lightgbm_predictions(task: Task, train: pd.DataFrame, test: pd.DataFrame) -> np.ndarray:
    others = [name for name in (task.target, task.exposure, task.drop) if name]
    model = lightgbm.LGBMRegressor(
        objective=LOSSES[task.loss][0], num_leaves=64, n_jobs=1, verbose=-1, **SETTINGS
    )
    if not task.exposure:
        return model.fit(train.drop(columns=others), train[task.target]).predict(test.drop(columns=others))
    # Given an offset, LightGBM fits no starting score, so the mean rate is made part of the offset.
    rate = train[task.target].sum() / train[task.exposure].sum()
    model.fit(train.drop(columns=others), train[task.target], init_score=np.log(rate * train[task.exposure]))
    return rate * test[task.exposure].to_numpy() * model.predict(test.drop(columns=others))


def test_losses(binary: str, path: Path, task: Task, folds: int) -> np.ndarray:
    """The mean test loss of lossmith and of LightGBM."""
    text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    header, *lines = text.splitlines()
    frame = pd.read_csv(io.BytesIO(text), sep=";" if b";" in header else ",")
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))
    parts = np.random.default_rng(0).permutation(len(lines)) % FOLDS
    losses = []
    for tested in (parts == fold for fold in range(folds)):
        train, test = (
            b"\n".join([header, *(lines[at] for at in np.flatnonzero(rows))]) for rows in (~tested, tested)
        )
        ours = lossmith_predictions(binary, task, train, test)
        theirs = lightgbm_predictions(task, frame[~tested], frame[tested])
        losses.append([LOSSES[task.loss][1](frame[task.target][tested], each) for each in (ours, theirs)])
    return np.mean(losses, axis=0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--binary", default="target/release/lossmith")
    parser.add_argument("--folds", type=int, choices=range(1, FOLDS + 1), default=FOLDS, help="folds to run")
    arguments = parser.parse_args()
    print("| Table | Target | Loss | lossmith | LightGBM | Ratio |\n|---|---|---|---|---|---|")
    ratios = []
    for task in TASKS:
        ours, theirs = test_losses(arguments.binary, arguments.folder / task.file, task, arguments.folds)
        ratios.append(ours / theirs)
        cells = [task.file, task.target, task.loss, f"{ours:.5g}", f"{theirs:.5g}", f"{ratios[-1]:.3f}"]
        print(f"| {' | '.join(cells)} |", flush=True)
    return int(max(ratios) > TOLERANCE)


if __name__ == "__main__":
    sys.exit(main())
