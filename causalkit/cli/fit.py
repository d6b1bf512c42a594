"""causalkit fit"""

from typing import Any

import click

from . import options


@click.command("fit", short_help="Estimate priors, strengths and leaks from records.")
@click.option(
    "-o", "--output", metavar="FILE", help="Save the fitted model, in the format that the suffix names."
)
@click.option(
    "--weight", type=float, help="How many records each of the model's numbers is worth.  [default: 2]"
)
@click.option(
    "--fixed", multiple=True, metavar="EVENT", help="Keep this event's prior, or the links into it."
)
@click.option(
    "--tolerance", type=float, help="The gain in the objective at which to stop.  [default: 0.0001]"
)
@click.option("--iterations", type=int, help="The most to make.  [default: 200]")
@options.json_option
@options.model_options
@click.argument("records")
def command(
    model: tuple[str, ...],
    records: str,
    encoding: str | None,
    mission_time: float | None,
    output: str | None,
    as_json: bool,
    **asked: Any,
) -> None:
    """Fit the probabilities of MODEL to RECORDS, a table with a column for each observed event.

    An empty cell is unobserved. The model's own numbers are the start, and the fit shrinks towards them.
    """
    from ..adapters.files import check_suffix, save
    from ..adapters.tables import read_table
    from ..display.terminal import print_facts, print_table
    from ..display.text import chance, counted
    from ..learning import fit
    from ..model import EvidenceError

    if output:
        check_suffix(output)
        options.check_output(output, records)
    diagram = options.load_model(model, encoding, mission_time)
    frame = read_table(records, encoding=encoding, diagram=diagram)
    try:
        fitted = fit(diagram, frame, **{key: value for key, value in asked.items() if value is not None})
    except EvidenceError as error:
        if error.message.startswith(("line ", "the column ", "the records ")):
            raise EvidenceError(
                f"{records}{', ' if error.message.startswith('line') else ': '}{error}"
            ) from None
        raise
    if output:
        save(fitted, output)
    if as_json:
        account = {
            key: getattr(fitted, key) for key in ("converged", "log_likelihood", "objective", "ignored")
        }
        options.print_json({"records": len(frame), **account, "estimates": list(map(vars, fitted.estimates))})
        return
    steps = counted(len(fitted.objective) - 1, "iteration")
    facts = [
        ("Records", f"{len(frame):,}"),
        *[("Ignored columns", ", ".join(fitted.ignored))] * bool(fitted.ignored),
        ("Objective", f"{fitted.objective[0]:.2f} to {fitted.objective[-1]:.2f} in {steps}"),
        ("Converged", "yes" if fitted.converged else "NO; allow more --iterations"),
        ("Saved to", output or "nowhere; name a file with -o"),
    ]
    print_facts(facts)
    rows = [
        (
            "" if row.before is None else chance(row.before),
            chance(row.after),
            f"{row.records:,.0f}",
            row.parameter,
        )
        for row in fitted.estimates
    ]
    print_table("", ["before", "after", "records", "parameter"], rows, right=[2])
