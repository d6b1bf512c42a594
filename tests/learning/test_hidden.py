import numpy as np
import pandas as pd
import pytest

import causalkit as ck

RULES = """
IF fault(0.5) THEN u (CF=0.9, delay=30 s)
IF u THEN A (CF=0.95, delay=2 s)
IF u AND NOT bypass(0.05) THEN v (CF=0.95, delay={0} s)
IF v THEN B (CF=0.95, delay={0} s)
Leak(A) = 0.001
Leak(B) = 0.001
"""


def _lag(diagram):
    journal = ck.simulate(diagram, 2000, seed=1, journal=["A", "B"])
    times = journal[journal.event == "raise"].pivot(index="mission", columns="tag", values="time")
    return np.nanmedian(times["B"] - times["A"])


def test_the_lag_along_a_hidden_chain_is_fitted_and_nothing_else_moves():
    plant, start = (ck.parse_rules(RULES.format(delay)) for delay in (40, 8))
    journal = ck.simulate(plant, 40, journal=["A", "B"])
    journal = pd.concat([journal, pd.DataFrame({"time": [5.0], "tag": "stranger", "event": "raise"})])
    fitted = ck.fit(start, journal, fixed="A")
    assert _lag(fitted) == pytest.approx(_lag(plant), rel=0.2)
    assert fitted.converged and fitted.ignored == ("stranger",) and "only the sum" in fitted.notes[0]
    assert [link.strength for link in fitted.links] == [link.strength for link in start.links]
    assert fitted.links[:2] == start.links[:2]
    with pytest.raises(ck.EvidenceError, match="bears on no number"):
        ck.fit(start, journal, fixed=["A", "v", "B"])
