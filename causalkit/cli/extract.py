"""causalkit extract"""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .options import check_output, encoding_option, json_option, load_model, print_json, results_stream

if TYPE_CHECKING:
    import pandas as pd

    from ..adapters.neural import Joined


@click.command("extract", short_help="Extract rules from a network trained on a table.")
@click.argument("table")
@click.option("--target", required=True, metavar="COLUMN", help="The column that holds the classes.")
@click.option("-o", "--output", metavar="FILE", help="Where to save the diagram.  [default: print its rules]")
@click.option(
    "--into", metavar="MODEL", help="TABLE is work orders: add its other columns to this model, as effects."
)
@click.option("--drop", multiple=True, metavar="COLUMN", help="Leave out a column. Repeat for more.")
@click.option(
    "--extraction",
    type=click.Choice(["auto", "refine", "mofn", "subset", "rx"]),
    default="auto",
    show_default=True,
)
@click.option(
    "--rules", metavar="FILE", type=Path, help="An expert's own rules, to stand beside the extracted ones."
)
@click.option("--knowledge-base", metavar="FILE", help="Also save network and rules, for NeuralExpert.load.")
@click.option("--effort", type=float, default=1.0, show_default=True, help="Scales the time spent.")
@click.option("--max-rule-length", type=click.IntRange(1), metavar="N", help="The most conditions in a rule.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True, metavar="N")
@encoding_option
@json_option
def command(
    table: str,
    target: str,
    output: str | None,
    into: str | None,
    max_rule_length: int | None,
    drop: tuple[str, ...],
    extraction: str,
    rules: Path | None,
    knowledge_base: str | None,
    effort: float,
    seed: int,
    encoding: str | None,
    as_json: bool,
) -> None:
    """Train a network on a table, and extract its rules into a diagram."""
    from ..adapters.files import check_suffix, save
    from ..adapters.neural import DataError, NeuralExpert, NoRulesWarning
    from ..adapters.rules import format_rules
    from ..adapters.tables import read_table
    from ..adapters.text import read_text
    from ..display.text import printable
    from ..model import Place
    from ..model.units import FRACTION

    check_output(output, table, rules, into)
    check_output(knowledge_base, table, rules, output, into)
    if into and rules:
        raise click.UsageError("--rules does not go with --into")
    if output:
        check_suffix(output)
    model = None if into is None else load_model([into], encoding)
    frame = read_table(table, encoding=encoding)
    target, *dropped = (_column(frame, name, table) for name in (target, *drop))
    for name, unit in frame.attrs.get("units", {}).items():
        if unit == FRACTION and name != target:  # so that thresholds are written as the table has them
            frame[name], frame.attrs["units"][name] = (frame[name] * 100).round(12), "%"
    labelled = frame.dropna(subset=target)
    own = read_text(rules, encoding) if rules and encoding else rules
    expert = NeuralExpert(
        extraction, rules=own, effort=effort, max_rule_length=max_rule_length, random_state=seed
    )
    try:
        with warnings.catch_warnings(action="ignore" if into else "error", category=NoRulesWarning):
            expert.fit(labelled.drop(columns=[target, *dropped]), labelled[target])
    except (DataError, NoRulesWarning) as error:
        raise DataError(str(error), Place(table)) from None
    joined = None if model is None else expert.join(model)
    if knowledge_base:
        expert.save(knowledge_base)
    if into and joined is not None:
        return _write_joined(joined, into, output, encoding, as_json)
    if output:
        save(expert.diagram_, output)

    found = {
        "rows": len(labelled),
        "unlabelled": len(frame) - len(labelled),
        "extraction": expert.extraction_,
        "rules": sum(link.cause is not None for link in expert.diagram_.links),
        "conditions": expert.n_conditions_,
        "accuracy": expert.scores_,
        "baseline": expert.baseline_,
        "fidelity": expert.fidelity_,
        "held_out": expert.held_out_,
    }
    text = format_rules(expert.diagram_)
    with results_stream(output):
        if as_json:
            return print_json(found if output else {**found, "diagram": text})
        if not output:
            click.echo(text, nl=False)
        click.echo(_summary(found), err=not output)
        if output:
            click.echo(f"Wrote {printable(output)}")


def _write_joined(
    joined: "Joined", model: str, output: str | None, encoding: str | None, as_json: bool
) -> None:
    from ..adapters.files import save
    from ..atomic import output_suffix, replacing
    from ..display.text import counted, printable

    is_text = Path(model).suffix.lower() == ".rules"
    codec = encoding if is_text and encoding else "utf-8"  # as in the model, byte order mark included
    text = joined.to_rules(Path(model).read_bytes().decode(codec) if is_text else None)
    if output and output_suffix(output, ".rules") == ".rules":
        try:
            data = text.encode(codec)
        except UnicodeEncodeError as error:
            lacking = error.object[error.start : error.end]
            raise click.UsageError(f"{codec} cannot write {lacking!r}; save the model as UTF-8") from None
        with replacing(output) as draft:
            draft.write(data)
    elif output:
        save(joined, output)
    text = text.removeprefix("\ufeff")
    rules = len(joined.remarks) - len(joined.added)
    found = {"added": joined.added, "unused": joined.unused, "rules": rules}
    with results_stream(output):
        if as_json:
            return print_json(found if output else {**found, "diagram": text})
        if not output:
            click.echo(text, nl=False)
        summary = f"Added {counted(rules, 'rule')} for {counted(len(joined.added), 'column')}."
        summary += f" No event of the model moves {', '.join(joined.unused)}." * bool(joined.unused)
        click.echo(printable(summary + f" Wrote {output}" * bool(output)), err=not output)


def _column(frame: "pd.DataFrame", name: str, table: str) -> str:
    from ..adapters.neural import DataError
    from ..model import Place
    from ..model.names import Names

    names = Names(list(frame.columns))
    found = names.find(name)
    if found is None:
        raise DataError(f"there is no column {name!r}{names.hint(name)}", Place(table))
    return found


def _summary(found: dict[str, Any]) -> str:
    from ..display.text import counted

    skipped = f", leaving out {found['unlabelled']:,} with no class" if found["unlabelled"] else ""
    scores = ", ".join(f"{part} {score:.1%}" for part, score in found["accuracy"].items())
    held_out = found["held_out"]
    where = f"{held_out:,} held-out rows" if held_out else "the training rows, too few to hold any out"
    return (
        f"Extracted {counted(found['rules'], 'rule')} with {counted(found['conditions'], 'condition')} "
        f"from {counted(found['rows'], 'row')} by {found['extraction']}{skipped}.\n"
        f"Accuracy on {where}: {scores}; always saying the commonest class {found['baseline']:.1%}. "
        f"Rules and network agree on {found['fidelity']:.1%}."
    )
