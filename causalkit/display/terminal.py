"""Results on a terminal.

Columns are padded here rather than by rich's Table, which crops and wraps names to fit 80 columns in
a pipe, and takes a minute over the events of a large diagram.
"""

import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import click

from .tables import Row, Table, diagnosis_tables, event_table, posterior_tables
from .text import facts, printable

if TYPE_CHECKING:
    from ..diagnosis.results import Diagnosis
    from ..inference.posterior import Posterior

_BAR = 20
_WIDEST = 60
"""A longer cell pushes its own row aside, not the whole column."""


def print_posterior(posterior: "Posterior", top: int | None = None, *, ranked: bool = True) -> None:
    print_facts(facts(posterior))
    tables = (
        posterior_tables(posterior, top) if ranked else [event_table("", posterior, list(posterior), top)]
    )
    for table in tables:
        show(table)


def print_diagnosis(diagnosis: "Diagnosis", top: int | None = None) -> None:
    print_facts(facts(diagnosis.faults, diagnosis.notes))
    for table in diagnosis_tables(diagnosis, top):
        show(table)


def print_facts(lines: Sequence[tuple[str, str]]) -> None:
    width = max(len(heading) for heading, _ in lines)
    for heading, line in lines:
        click.echo(f"{click.style(heading.ljust(width), bold=True)}  {printable(line)}")


def print_table(
    title: str, headers: Sequence[str], rows: Iterable[Sequence[object]], right: Sequence[int] = ()
) -> None:
    """Print cells as plain text, with the columns numbered in `right` set flush right."""
    show(Table(title, headers, [Row(cells) for cells in rows], right))


def show(table: Table) -> None:
    grid = [list(map(printable, cells)) for cells in [table.headers, *(row.cells for row in table.rows)]]
    widths = [min(_WIDEST, max(map(_width, column))) for column in zip(*grid, strict=True)]

    def aligned(cells: list[str]) -> str:
        gaps = (" " * (width - _width(cell)) for cell, width in zip(cells, widths, strict=True))
        padded = (
            gap + cell if column in table.right else cell + gap
            for column, (cell, gap) in enumerate(zip(cells, gaps, strict=True))
        )
        return f"  {'  '.join(padded)}".rstrip()

    with_bars = sys.stdout.isatty() and "utf" in sys.stdout.encoding.lower()
    lines = ["", *[click.style(printable(table.title), bold=True)] * bool(table.title)]
    lines.append(click.style(aligned(grid[0]), dim=True))
    for cells, row in zip(grid[1:], table.rows, strict=True):
        bar = f"  {click.style(_bar(row.bar.mean), fg='yellow')}" if with_bars and row.bar else ""
        lines.append(aligned(cells) + bar)
        lines += [click.style(f"      {printable(line)}", dim=True) for line in row.details]
    lines += [f"  {printable(line)}" for line in table.footer]
    click.echo("\n".join(lines))


def _width(cell: str) -> int:
    if cell.isascii():
        return len(cell)
    from rich.cells import cell_len

    return cell_len(cell)


def _bar(probability: float) -> str:
    full, eighths = divmod(round(probability * _BAR * 8), 8)
    return "█" * full + " ▏▎▍▌▋▊▉"[eighths].strip()
