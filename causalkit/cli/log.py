"""`causalkit diagnose --cases`: one diagnosis for each row of a log, a piece at a time."""

import difflib
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

from ..adapters.tables import read_chunks, write_chunks
from ..display.text import counted, printable
from ..inference.engine import Engine, compile
from ..inference.evidence import Evidence
from ..inference.progress import progress
from ..inference.sources import Contribution, Likelihood
from ..model import Diagram, EvidenceError, Place
from ..model.names import fold

IMPOSSIBLE = "(impossible readings)"
_ANSWERS_AT_ONCE = 2_000_000


def diagnose_log(
    diagram: Diagram,
    log: str,
    output: str,
    keep: Sequence[str],
    encoding: str | None,
    evidence: Evidence | None = None,
    likelihood: Likelihood | None = None,
    **settings: Any,
) -> None:
    """Write the log again, with the prime suspect and the probability of every fault added to each row.

    `evidence` and `likelihood` hold for all rows. `settings` are those of `compile`.
    """
    path = Path(log).expanduser()
    chunks = read_chunks(path, encoding=encoding, diagram=diagram)
    first = next(chunks)
    read = _columns_to_read(diagram, list(first.columns), keep, Place(log))
    fixed = {key: value for key, value in (evidence or {}).items() if isinstance(key, str)}
    if twice := [name for name in read if name in fixed]:
        raise EvidenceError(f"{twice[0]!r} is both a column and given with -e", Place(log))
    conditions = {key: math.inf for key in evidence or {} if key not in fixed}
    if weights := {**(likelihood or {}), **conditions}:
        settings["sources"] = [lambda *_: Contribution(weights, "the command line")]
    faults = [name for name, event in diagram.events.items() if event.basic]
    engine = compile(diagram, [*read, *fixed], faults, **{"method": "auto", **settings})
    tally: Counter[str] = Counter()

    def diagnosed(report: Callable[[float, str], None]) -> Iterator[pd.DataFrame]:
        lines = _count_lines(path)
        for piece in _pieces(chain([first], chunks), engine):
            try:
                added = _diagnoses(engine, piece[read].assign(**fixed), settings.get("do", ()))
            except EvidenceError as error:
                raise EvidenceError(f"{log}, {error}") from None
            if taken := [name for name in added.columns if name in piece.columns]:
                raise EvidenceError(f"rename the column {taken[0]!r}: the diagnosis adds its own", Place(log))
            tally.update(rows=len(piece), impossible=int((added["suspect"] == IMPOSSIBLE).sum()))
            yield pd.concat([piece, added], axis=1)
            report(piece.index[-1] / lines if len(piece) else 0, counted(tally["rows"], "row"))

    with progress("diagnosing") as report:
        write_chunks(diagnosed(report), output)
    said = [
        f"Diagnosed {counted(tally['rows'], 'row')} into {output}.",
        f"Read as evidence: {', '.join(read)}.",
    ]
    if copied := [name for name in first.columns if name not in read]:
        said.append(f"Only copied: {', '.join(copied)}.")
    if tally["impossible"]:
        said.append(f"Marked as impossible under the model: {counted(tally['impossible'], 'row')}.")
    click.echo("\n".join(map(printable, said)), err=True)


def _columns_to_read(diagram: Diagram, columns: list[str], keep: Sequence[str], place: Place) -> list[str]:
    """The columns that name events. A misspelt one must not pass for a column of remarks."""
    kept = set(map(fold, keep))
    if absent := [name for name in keep if fold(name) not in map(fold, columns)]:
        raise EvidenceError(f"there is no column {absent[0]!r} to keep", place)
    columns = [name for name in columns if fold(name) not in kept]
    unseen = {fold(name): name for name in diagram.events if name not in columns}
    for column in columns:
        if column not in diagram.events:
            # A unit in brackets is no part of the name.
            bare = fold(column).replace("[", "(").partition("(")[0].strip()
            for near in difflib.get_close_matches(bare, unseen, n=1, cutoff=0.8):
                raise EvidenceError(
                    f"the column {column!r} names no event; rename it {unseen[near]!r} to use it, "
                    f"or pass --keep {column!r} to copy it unread",
                    place,
                )
    read = [name for name in columns if name in diagram.events]
    if not read:
        raise EvidenceError(f"no column names an event of the diagram; found {', '.join(columns[:8])}", place)
    return read


def _count_lines(path: Path) -> float:
    """For the progress bar. Unknown for a pipe, which can be read only once, and for packed formats."""
    if not path.is_file() or path.suffix.lower() in (".xlsx", ".xlsm", ".parquet"):
        return math.inf
    with path.open("rb") as file:
        return 1 + sum(block.count(b"\n") for block in iter(partial(file.read, 1 << 20), b""))


def _pieces(chunks: Iterable[pd.DataFrame], engine: Engine) -> Iterator[pd.DataFrame]:
    """Few enough rows for their answers to fit in memory; one at a time if each needs an estimate."""
    rows = 1 + _ANSWERS_AT_ONCE // (len(engine.targets) + 1) if engine.plan else 1
    for chunk in chunks:
        for start in range(0, len(chunk) or 1, rows):
            yield chunk.iloc[start : start + rows]


def _diagnoses(engine: Engine, seen: pd.DataFrame, forced: Iterable[str]) -> pd.DataFrame:
    answers = engine.query_many(seen)
    # In the order of the answers: each column's event, and whether it stands for something amiss.
    columns = [
        (event.name, not event.states or state > 0)
        for event in map(engine.diagram.event, engine.targets)
        for state in range(event.size if event.states else 1)
    ]
    labels, ends = list(answers.columns[: len(columns)]), [""] if engine.plan else ["", " low", " high"]
    numbers = answers.iloc[:, : len(labels) * len(ends)].to_numpy().reshape(len(seen), len(ends), len(labels))

    # The first two candidates stand for "none is left" and "impossible". An observed fault is no suspect.
    odds = np.zeros((len(seen), len(labels) + 2))
    odds[:, 1], odds[:, 2:] = answers.iloc[:, -1], numbers[:, 0]
    for at, (name, amiss) in enumerate(columns, 2):
        if not amiss or name in forced:
            odds[:, at] = 0
        elif name in seen.columns:
            odds[seen[name].notna().to_numpy(), at] = 0
    odds[seen.isna().all(axis=1).to_numpy(), 2:] = 0  # with no reading there is nothing to explain
    best = np.nanargmax(odds, axis=1)
    added: dict[str, Any] = {
        "suspect": pd.array(["", IMPOSSIBLE, *labels], dtype="string[pyarrow]").take(best)
    }
    for index, end in enumerate(ends):
        chosen = np.pad(numbers[:, index], [(0, 0), (2, 0)], constant_values=np.nan)
        added[f"suspect_probability{end}"] = chosen[np.arange(len(seen)), best]
    for at, label in enumerate(labels):
        added |= {f"P({label}){end}": numbers[:, index, at] for index, end in enumerate(ends)}
    notes = answers.iloc[:, len(labels) * len(ends) : -1]
    return pd.concat([pd.DataFrame(added, index=seen.index), notes], axis=1)
