"""The ellipsoid paper's cleaning with SciPy. Like Keyprint, it has an exact gradient and warm starts."""

import csv
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special, stats

Doubles = NDArray[np.float64]
FEATURES = ["H.o", "UD.o.a", "H.a", "UD.a.n", "H.n", "UD.n.l", "H.l", "UD.l.Return"]


def read(path: Path) -> Doubles:
    with path.open() as file:
        owner = [row for row in csv.DictReader(file) if row["subject"] == "s036"]
    return np.array([[row[name] for name in FEATURES] for row in owner], float)


def fit(rows: Doubles, start: Doubles) -> Doubles:
    logs = np.log(rows) - np.log(rows).mean(axis=0)
    units = logs.std(axis=0)

    def loss(point: Doubles) -> tuple[float, Doubles]:
        lambdas = point / units
        grown = np.exp(lambdas * logs)
        values = (grown - 1) / lambdas
        slopes, centred = (grown * logs - values) / lambdas, values - values.mean(axis=0)
        moments = centred.T @ centred
        return np.linalg.slogdet(moments)[1] / 2, (np.linalg.inv(moments) * (slopes.T @ centred)).sum(axis=1) / units

    return np.asarray(optimize.minimize(loss, start * units, jac=True, method="BFGS", options={"gtol": 1e-6}).x / units)


def whiten(rows: Doubles, ddof: int) -> Doubles:
    return np.linalg.solve(np.linalg.cholesky(np.cov(rows.T, ddof=ddof)), (rows - rows.mean(axis=0)).T).T


def mardia(rows: Doubles) -> tuple[float, float]:
    white = whiten(rows, 0)
    moments = (white[:, :, None] * white[:, None]).reshape(len(rows), -1).T @ white
    return float((moments**2).sum() / len(rows) / 6), float(((white**2).sum(axis=1) ** 2).mean())


def clean(rows: Doubles) -> tuple[list[tuple[float, float]], list[int]]:
    """Returns Mardia's statistics before and after the transformation, and the outliers' rows."""
    lambdas = fit(rows, np.full(rows.shape[1], 0.1))
    tests, limit = [mardia(rows), mardia(special.boxcox(rows, lambdas))], stats.chi2.isf(0.005, rows.shape[1])
    numbers, removed = list(range(1, len(rows) + 1)), list[int]()
    while (distances := (whiten(special.boxcox(rows, lambdas), 1) ** 2).sum(axis=1)).max() > limit:
        removed.append(numbers.pop(int(distances.argmax())))
        rows = np.delete(rows, distances.argmax(), axis=0)
        lambdas = fit(rows, lambdas)
    return tests, removed
