import pytest
from problog import get_evaluatable
from problog.program import PrologString

import causalkit as ck
from causalkit.adapters.problog import atom, to_text
from tests.adapters.strategies import AWKWARD
from tests.oracle import posterior, random_diagram


def answers(diagram):
    found = get_evaluatable("ddnnf").create_from(PrologString(to_text(diagram))).evaluate()
    return {str(term): chance for term, chance in found.items()}


@pytest.mark.parametrize("seed", [*range(20), 170, 190, 378])  # the last three negate a loop inside another
def test_problog_gives_the_same_answers(seed):
    diagram = random_diagram(seed) if seed < 100 else random_diagram(seed, links=8, effects=5)
    expected = {}
    for name, value in posterior(diagram)[0].items():
        if isinstance(value, dict):
            expected |= {f"state({name},{atom(state)})": chance for state, chance in value.items()}
        else:
            expected[name] = value
    assert answers(diagram) == pytest.approx(expected, abs=1e-9)


def test_names_stay_names():
    priors = {name: 1 / count for count, name in enumerate([*AWKWARD, "is", "a). b :- c", "query"], 2)}
    diagram = ck.Diagram()
    for name, prior in priors.items():
        diagram.add_basic(name, prior)
    assert answers(diagram) == pytest.approx({atom(name): prior for name, prior in priors.items()})


def test_an_event_with_no_prior_is_refused():
    with pytest.raises(ck.ModelError, match="'door' lacks a prior"):
        to_text(ck.parse_rules("IF door THEN alarm"))
