from contextlib import ExitStack

import pytest

from causalkit.workbench.files import Files
from causalkit.workbench.workers import Workers
from tests.serving import serving

PLANT = """\
Mission = 720 h
Delay = 5..20 s
Rate(pump wear) = 3e-5 /h
Pr(fan failed) = 0.05
IF pump wear THEN low flow (CF=0.8)
IF low flow OR fan failed THEN overheat (CF=0.7)
IF overheat THEN low flow (CF=0.3)
IF low flow THEN FAL-1 (CF=0.95)
IF overheat THEN TAH-2 (CF=0.9)
IF pump wear THEN vibration > 4.5 mm/s (CF=0.9)
Leak(FAL-1) = 0.001; Leak(vibration > 4.5 mm/s) = 0.01
Describe(TAH-2) = "Outlet hot"
Cost(vibration) = 2 min
Repair(pump wear) = 120 min; Action(pump wear) = "Replace the impeller"
Repair(fan failed) = 60 min
Group(pump) = pump wear, low flow, vibration
"""


@pytest.fixture(scope="session")
def workers():
    """They are slow to start, and belong to no one model, so the tests share them."""
    found = Workers(ready=1)
    yield found
    found.close()


@pytest.fixture
def model(tmp_path):
    (path := tmp_path / "plant.rules").write_text(PLANT)
    return path


@pytest.fixture
def serve(workers, model):
    with ExitStack() as stack:
        yield lambda path=model, **given: stack.enter_context(serving(Files((path,), **given), workers))
