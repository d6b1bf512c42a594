"""The back-propagation network: how it sees a row, answers, and is trained."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, softmax

from ...arrays import Floats, Ints
from .columns import Column

Array: TypeAlias = NDArray[np.floating[Any]]

ACTIVATIONS: dict[str, tuple[Callable[[Array], Array], Callable[[Array], Any]]] = {
    "tanh": (np.tanh, lambda out: 1 - out * out),
    "logistic": (expit, lambda out: out * (1 - out)),
    "relu": (lambda net: np.maximum(net, 0), lambda out: out > 0),
    "identity": (lambda net: net, lambda out: 1),
}
"""Each function, and its slope in terms of its output."""

MAX_CATEGORIES = 64
_FEW_VALUES = 6
_CHUNK = 8192


class Input(NamedTuple):
    """One input unit: a piecewise linear function of one column, or with no knots the column itself."""

    column: int
    knots: list[float]
    levels: list[float]
    gap: float
    """What a missing cell gives: the mean over the training rows."""

    @classmethod
    def of(cls, column: int, knots: Any, levels: Any, values: Floats) -> "Input":
        unit = cls(column, [*map(float, knots)], [*map(float, levels)], np.nan)
        seen = unit.signal(values[~np.isnan(values[:, column])][:, column])
        return unit._replace(gap=float(seen.mean()) if len(seen) else 0.0)

    @classmethod
    def indicator(cls, column: int, state: int, values: Floats) -> "Input":
        return cls.of(column, [state - 1, state, state + 1], [0, 1, 0], values)

    def signal(self, cells: Floats) -> Floats:
        return np.where(
            np.isnan(cells), self.gap, np.interp(cells, self.knots, self.levels) if self.knots else cells
        )


def common_states(cells: Floats) -> list[int]:
    """The categories that are worth a unit or a condition. One that names a single row of many is not."""
    counts = np.bincount(cells[~np.isnan(cells)].astype(np.int64))
    least = 1 if len(counts) <= 2 * _FEW_VALUES else 3
    return sorted(
        int(at) for at in np.argsort(-counts, kind="stable")[:MAX_CATEGORIES] if counts[at] >= least
    )


def choose_inputs(columns: Sequence[Column], values: Floats) -> tuple[Input, ...]:
    """A unit for each category, and for each value of a column that has few. Other numbers are scaled."""
    inputs = []
    for at, column in enumerate(columns):
        cells = values[:, at][~np.isnan(values[:, at])]
        distinct = np.unique(cells)
        if len(distinct) < 2:
            continue
        if column.kind != "number":
            inputs += [Input.indicator(at, state, values) for state in common_states(cells)]
        elif len(distinct) <= _FEW_VALUES:
            inputs += [Input.of(at, distinct, levels, values) for levels in np.eye(len(distinct))]
        else:
            # The reading keeps sums and differences simple; its rank copes with skew and outliers.
            reach = np.array([-6.0, 6.0])
            inputs.append(Input.of(at, cells.mean() + reach * cells.std(), reach / 2, values))
            knots = np.unique(np.quantile(cells, np.linspace(0, 1, 17)))
            inputs.append(Input.of(at, knots, np.linspace(-1, 1, len(knots)), values))
    return tuple(inputs)


@dataclass(frozen=True, eq=False)
class Network:
    """Fully connected layers, and a softmax with one unit for each class."""

    inputs: tuple[Input, ...]
    weights: tuple[Floats, ...]
    biases: tuple[Floats, ...]
    activation: str = "tanh"

    @classmethod
    def untrained(
        cls, inputs: tuple[Input, ...], sizes: Sequence[int], rng: np.random.Generator
    ) -> "Network":
        shapes = list(pairwise([len(inputs), *sizes]))
        weights = tuple(rng.normal(0, np.sqrt(2 / sum(shape)), shape) for shape in shapes)
        return cls(inputs, weights, tuple(rng.normal(0, 0.3, size) for size in sizes))

    def encode(self, values: Floats) -> Floats:
        signals = [unit.signal(values[:, unit.column]) for unit in self.inputs]
        return np.array(signals).reshape(len(signals), len(values)).T

    def first_layer(self, values: Floats) -> Floats:
        """(rows, units) The net input of each unit that reads the columns."""
        return self.encode(values) @ self.weights[0] + self.biases[0]

    def probabilities(self, values: Floats) -> Floats:
        chunks = (self.encode(values[at : at + _CHUNK]) for at in range(0, len(values), _CHUNK))
        return np.concatenate([self._forward(chunk, self.weights, self.biases)[-1] for chunk in chunks])

    def answers(self, values: Floats) -> Ints:
        return np.asarray(self.probabilities(values).argmax(axis=1))

    def answers_from(self, activations: Array) -> Ints:
        """The answers if the first layer gave these outputs."""
        if len(self.weights) > 1:
            activations = self._forward(activations, self.weights[1:], self.biases[1:])[-1]
        return np.asarray(activations.argmax(axis=1))

    def trained(self, values: Floats, labels: Ints, weight: Floats, penalty: float, steps: int) -> "Network":
        """Trained on from its present weights, by L-BFGS on the back-propagated gradient.

        The penalty is mostly on the weights' absolute size, which scikit-learn's MLP does not offer.
        It leaves few units with few inputs each, and only such units make short rules.
        """
        signals = self.encode(values)
        scale = np.maximum(np.abs(signals).max(axis=0, initial=0) / 3, 1)[:, None]  # for raw readings
        # A matrix is (units, inputs + 1) with the biases last; a layer is (units + 1, rows) with ones last.
        weights = [self.weights[0] * scale, *self.weights[1:]]
        parts = [np.vstack(pair).T for pair in zip(weights, self.biases, strict=True)]
        layers = [np.ones((part.shape[1], len(labels)), np.float32) for part in parts]
        layers[0][:-1] = signals.T / scale
        ends = np.cumsum([part.size for part in parts]).tolist()
        is_link = np.concatenate([np.tile(np.arange(one.shape[1])[::-1] > 0, len(one)) for one in parts])
        share, own = weight.astype(np.float32), labels * len(labels) + np.arange(len(labels))
        wanted = (np.arange(len(parts[-1]))[:, None] == labels) * share
        function, slope = ACTIVATIONS[self.activation]

        def unpack(flat: Any) -> list[Any]:
            return [
                flat[end - part.size : end].reshape(part.shape) for part, end in zip(parts, ends, strict=True)
            ]

        def objective(flat: Floats) -> tuple[float, Floats]:
            now, slopes = unpack(flat.astype(np.float32)), []
            for matrix, below, layer in zip(now, layers, layers[1:], strict=False):
                layer[:-1] = function(matrix @ below)
            net = now[-1] @ layers[-1]
            net -= net.max(axis=0)
            error = np.exp(np.maximum(net, -25))  # subnormal numbers are a hundred times slower
            total = error.sum(axis=0)
            loss = weight @ (np.log(total) - net.take(own))
            error *= share / total
            error -= wanted
            for at in reversed(range(len(now))):
                slopes.append((error @ layers[at].T).ravel())
                if at:
                    error = now[at][:, :-1].T @ error
                    error *= slope(layers[at][:-1])
            links = flat * is_link
            size = np.sqrt(links * links + 0.01)
            gradient = np.concatenate(slopes[::-1]) + penalty * (links / size + 0.1 * links)
            return loss + penalty * ((size - 0.1).sum() + 0.05 * links @ links), gradient

        start = np.concatenate([part.ravel() for part in parts])
        options = {"maxiter": steps, "ftol": 1e-5, "maxcor": 8}
        found = unpack(minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x)
        weights = [one[:, :-1].T.copy() for one in found]
        biases = tuple(one[:, -1].copy() for one in found)
        return replace(self, weights=(weights[0] / scale, *weights[1:]), biases=biases)

    def _forward(self, signals: Array, weights: Sequence[Array], biases: Sequence[Array]) -> list[Any]:
        layers = [signals]
        for matrix, bias in zip(weights[:-1], biases[:-1], strict=True):
            layers.append(ACTIVATIONS[self.activation][0](layers[-1] @ matrix + bias))
        # Classes along the first axis, where NumPy reduces a short dimension quickly.
        return [*layers, softmax(weights[-1].T @ layers[-1].T + biases[-1][:, None], axis=0).T]
