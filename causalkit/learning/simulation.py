"""Drawing cases from a diagram."""

from typing import Any

import numpy as np
import pandas as pd

from ..diagnosis.checks import checked_count
from ..inference.circuit import lower
from ..inference.evidence import Evidence, gather
from ..inference.spread import draw, spread
from ..model import Diagram, TooLarge

MAX_CELLS = 2 * 10**9
_WORDS = 256


def simulate(diagram: Diagram, rows: int, seed: int = 0, *, do: Evidence | None = None) -> pd.DataFrame:
    """Independent cases, one to a row, with a column for each event.

    A true-or-false event gives a Boolean column; any other, an ordered categorical one of its states.
    """
    rows, seed = checked_count(rows, "rows"), checked_count(seed, "seed")
    circuit = lower(diagram, gather(diagram, do=do).forced)
    events = diagram.events
    if rows * len(events) > MAX_CELLS:
        raise TooLarge(
            f"{rows:,} cases of {len(events):,} events are over {MAX_CELLS:,} cells; "
            "draw them in parts, each with its own seed"
        )
    rng = np.random.default_rng(seed)
    states = {name: np.zeros(rows, np.min_scalar_type(-event.size)) for name, event in events.items()}
    for start in range(0, rows, 64 * _WORDS):
        count = min(64 * _WORDS, rows - start)
        holds = spread(circuit, draw(circuit, -(-count // 64), rng)).view(np.uint8)
        for name, state in states.items():
            for plane in circuit.planes[name]:
                state[start : start + count] += np.unpackbits(holds[plane], count=count, bitorder="little")
    columns: dict[str, Any] = {}
    for name, state in states.items():
        names = events[name].states
        columns[name] = pd.Categorical.from_codes(state, pd.Index(names), True) if names else state.view(bool)
    return pd.DataFrame(columns, index=pd.RangeIndex(rows), copy=False)
