"""causalkit diagnose"""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from . import options

_TOP = 10
_NEEDS = {
    "output": "cases",
    "keep": "cases",
    "cases": "output",
    "decision": "similar_to",
}
_NOT_FOR_A_LOG = {
    "knowledge_base",
    "features",
    "k",
    "tests",
    "top",
    "interactive",
    "report",
    "as_json",
    "similar_to",
    "problem",
}

report_option = click.option("--report", metavar="FILE.html", help="Also write a self-contained HTML page.")


@click.command("diagnose", short_help="Say what failed, why, and what to check next.")
@options.query_options
@click.option(
    "-k",
    "--explanations",
    "k",
    type=click.IntRange(0),
    metavar="N",
    help="How many explanations to list.  [default: 5]",
)
@click.option(
    "--test",
    "tests",
    multiple=True,
    metavar="NAME",
    help="An event that you are able to check.  [default: those with a Cost]",
)
@options.top_option(_TOP)
@click.option(
    "-i", "--interactive", is_flag=True, help="Propose one check or repair at a time, and ask for its result."
)
@click.option(
    "--problem",
    metavar="NAME[=VALUE]",
    help="The symptom that repairs should remove.  [default: all that were observed]",
)
@report_option
@options.json_option
@click.option(
    "--similar-to",
    metavar="CASES",
    help="Also use a table of past cases as evidence. An example's name works too.",
)
@click.option(
    "--knowledge-base", metavar="FILE", help="Also use a knowledge base from causalkit extract as evidence."
)
@click.option(
    "--decision",
    default="fault",
    metavar="COLUMN",
    help="The column of the past cases that names the fault found.  [default: fault]",
)
@click.option(
    "--feature",
    "features",
    multiple=True,
    metavar="NAME=VALUE",
    help="A detail of this case that the past cases or the knowledge base use, and the model lacks.",
)
@click.option("--cases", metavar="LOG", help="Diagnose each row of a table whose columns are events.")
@click.option("-o", "--output", metavar="FILE.csv", help="The file for the results of --cases.")
@click.option(
    "--keep",
    multiple=True,
    metavar="COLUMN",
    help="Copy this column of --cases to the output, and do not use it as evidence.",
)
@options.model_options
def command(
    model: tuple[str, ...],
    encoding: str | None,
    mission_time: float | None,
    top: int | None,
    interactive: bool,
    report: str | None,
    as_json: bool,
    similar_to: str | None,
    knowledge_base: str | None,
    decision: str,
    features: tuple[str, ...],
    cases: str | None,
    output: str | None,
    keep: tuple[str, ...],
    **asked: Any,
) -> None:
    """Rank the faults of MODEL, explain the evidence, and say what to check next.

    \b
    causalkit diagnose cooling-loop -e "temperature alarm" --report out.html
    causalkit diagnose cooling-loop --cases log.csv -o out.csv
    """
    _check_options(click.get_current_context())
    shown = options.rows_shown(top, _TOP, as_json)
    diagram = options.load_model(model, encoding, mission_time)
    # In a log, the columns name alarms too.
    given = options.read_query(diagram, asked | {"others_off": None} if cases else asked)
    if cases and output:
        from .log import diagnose_log

        options.check_output(output, cases, *model)
        diagnose_log(diagram, cases, output, keep, encoding, others_off=bool(asked["others_off"]), **given)
        return

    from ..diagnosis import Dialogue
    from ..display.tables import case_table, view
    from ..display.terminal import show

    source = None
    if similar_to:
        from ..adapters.cases import CaseEvidence
        from . import similar

        source = CaseEvidence(
            similar.load_cases(similar_to, decision, encoding), similar.read_features(features)
        )
        given["sources"] = [source]
    if knowledge_base:
        from ..adapters.neural import KnowledgeEvidence, NeuralExpert
        from .similar import read_features

        given["sources"] = [KnowledgeEvidence(NeuralExpert.load(knowledge_base), read_features(features))]

    dialogue = Dialogue(diagram, **given)
    if interactive:
        from .dialogue import converse

        with redirect_stdout(sys.stderr if as_json else sys.stdout):
            converse(dialogue)
    diagnosis = dialogue.diagnosis
    matches = None if source is None else source.similar(diagnosis.faults.evidence, diagram=diagram)
    if report:
        from ..display.report import write_report

        write_report(diagnosis, report, title=f"Diagnosis: {Path(model[0]).stem}", cases=matches)
    if as_json:
        record = diagnosis.to_dict()
        options.print_json(record if matches is None else record | {"similar_cases": matches.to_dicts()})
    else:
        found = view(diagnosis, shown)
        show(found if matches is None else found._replace(tables=[*found.tables, case_table(matches)]))


def _check_options(context: click.Context) -> None:
    """Refuse an option that would have no effect, and a result that could not be written."""
    flags = {str(option.name): option.opts[-1] for option in context.command.params}
    given = [name for name in flags if context.get_parameter_source(name) is ParameterSource.COMMANDLINE]
    if "features" in given and not {"similar_to", "knowledge_base"} & {*given}:
        raise click.UsageError("--feature needs --similar-to or --knowledge-base")
    if {"similar_to", "knowledge_base"} <= {*given}:
        raise click.UsageError("--similar-to and --knowledge-base would count the same details twice")
    for name in given:
        if _NEEDS.get(name, name) not in given:
            raise click.UsageError(f"{flags[name]} needs {flags[_NEEDS[name]]}")
        if "cases" in given and name in _NOT_FOR_A_LOG:
            raise click.UsageError(f"{flags[name]} does not go with --cases")
    if (report := context.params["report"]) is not None:
        from ..display.report import check_name

        # Found only at the end, these would lose a whole interactive session.
        check_name(report)
        options.check_output(report)
