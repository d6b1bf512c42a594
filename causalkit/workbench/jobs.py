"""Running the job that a page names, in a worker."""

import gc
import json
import logging
import os
import warnings
from collections.abc import Callable, Iterator

from ..adapters.files import example
from ..diagnosis import Dialogue
from ..inference import Budget
from ..model import Cancelled, CausalKitError, ModelWarning
from ..model.lint import SlipWarning
from . import cases, diagnose, guide, incidents, model, study
from .request import Messages, Request
from .workers import Task, line

_JOBS: dict[str, Callable[[Request], Messages]] = {
    job.__name__: job
    for job in (
        *(model.about, model.ping, model.picture),
        *(model.source, model.check, model.save, model.convert, model.export),
        *(diagnose.diagnosis, diagnose.priors, diagnose.diagnosis_file, cases.add_case, guide.step),
        *(incidents.journal, incidents.follow, incidents.journal_file, study.analysis, study.analysis_file),
    )
}


def perform(task: Task) -> Iterator[bytes]:
    """The job's messages. The first gives the version of the model, and the last is `done` or an `error`."""

    def said(message: object) -> str:
        return str(message).replace(f"{task.scratch}{os.sep}", "")

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ModelWarning)
        warnings.simplefilter("ignore", SlipWarning)  # the Model page lists those
        try:
            request = _request(task)
            yield line(version=request.version)
            for message in _JOBS[task.job](request):
                yield line(**message)
                while caught:
                    if issubclass((warning := caught.pop(0)).category, ModelWarning):
                        yield line(warning=said(warning.message))
                Budget.current().check()
            yield line(done=True)
        except Cancelled:
            pass
        except CausalKitError as error:
            yield line(error=said(error))
        except OSError as error:
            yield line(error=said(f"{error.filename}: {error.strerror}" if error.filename else error))
        except Exception:
            logging.getLogger("causalkit").exception("causalkit: the job %r failed", task.job)
            yield line(error="The job failed. The terminal that runs the workbench has the details.")


def warm_up() -> None:
    """Load the kernels of a click before the first one comes, and spare the collector their many objects."""
    Dialogue(example("boiler"), {"FAL-21": True})
    gc.freeze()


def _request(task: Task) -> Request:
    if task.job not in _JOBS:
        raise CausalKitError(f"there is no job {task.job!r}")
    try:
        return Request(task.files, dict(json.loads(task.body)), task.scratch)
    except (ValueError, TypeError):
        raise CausalKitError("a job takes a JSON object") from None
