import itertools

import numpy as np
import pandas as pd
import pytest

from causalkit.adapters.neural import NeuralExpert


def pumps(rows, seed):
    """Every kind of column, and three classes that follow from them by known rules."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "temp (°C)": rng.uniform(40, 100, rows).round(1),
            "valve": rng.choice(["ok", "stuck open", "stuck shut"], rows),
            "noisy": rng.random(rows) < 0.4,
            "age": rng.integers(0, 30, rows),
            "site": "north",
        }
    )
    fault = np.select([X["temp (°C)"] > 85, X.noisy & (X.valve != "ok")], ["overheat", "blocked"], "none")
    return X, pd.Series(fault, name="fault")


@pytest.fixture(scope="session")
def table():
    return pumps(300, 0)


@pytest.fixture(scope="session")
def unseen():
    return pumps(500, 1)


@pytest.fixture(scope="session")
def expert(table):
    return NeuralExpert(effort=0.1, hidden_layer_sizes=8, random_state=0).fit(*table)


@pytest.fixture(scope="session")
def switches():
    """Every setting of six switches."""
    return pd.DataFrame(itertools.product([False, True], repeat=6), columns=list("abcdef"))
