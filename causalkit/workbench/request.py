"""What a page sends with a job, and what every job needs: the model, a template, a file in or out."""

import base64
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, TypeAlias

import jinja2
from markupsafe import Markup

from ..adapters.files import load
from ..adapters.rules import parse_rules
from ..data.asking import others_off
from ..data.observations import observations
from ..display import repair, report, text
from ..display.tables import View
from ..model import CausalKitError, ModelError, Snapshot
from .files import Files, version

Messages: TypeAlias = Iterator[dict[str, Any]]


@dataclass(frozen=True, eq=False)
class Model:
    """A diagram that can be the key of a cache, by its identity."""

    diagram: Snapshot


@dataclass(frozen=True)
class Request:
    files: Files
    given: Mapping[str, Any]
    scratch: Path
    """A folder that is removed when the job ends."""

    def __getitem__(self, key: str) -> Any:
        return self.given.get(key)

    @cached_property
    def version(self) -> str:
        return version(*self.files.sources)

    @cached_property
    def model(self) -> Model:
        """That of the tab's unsaved text if it has any, and otherwise that on disk."""
        draft = self["draft"]
        found = _loaded(self.files, self.version) if draft is None else parsed(draft, self.files.mission_time)
        if not found.diagram.events:
            raise ModelError("the model has no events yet; write its rules on the Model page")
        return found

    @property
    def diagram(self) -> Snapshot:
        return self.model.diagram

    @cached_property
    def evidence(self) -> dict[Any, Any]:
        seen = observations(self.diagram, self["evidence"] or ())[0]
        return others_off(self.diagram, seen) if self["othersOff"] else seen

    def upload(self) -> Path:
        """The file that the page sent, under its own name: that gives its format, and is in messages."""
        path = self.scratch / Path(self["upload"]["name"]).name
        path.write_bytes(base64.b64decode(self["upload"]["data"]))
        return path

    def download(self, name: str, write: Callable[[Path], object]) -> dict[str, Any]:
        """The message that has the page save what `write` puts at the path that it is given."""
        if not str(kind := self["format"]).isalnum():
            raise CausalKitError(f"there is no format {kind!r}")
        (folder := self.scratch / "out").mkdir()
        write(path := folder / f"{self.files.model[0].stem}{name}.{kind}")
        return {"file": {"name": path.name, "data": base64.b64encode(path.read_bytes()).decode()}}

    def title(self, what: str) -> str:
        return f"{what}: {self.files.model[0].stem}"


@lru_cache(2)
def _loaded(files: Files, _version: str) -> Model:
    if not files.sources:
        return parsed("", None)
    return Model(load(files.sources, encoding=files.encoding, mission_time=files.mission_time).snapshot)


@lru_cache(2)
def parsed(text: str, mission_time: float | None) -> Model:
    return Model(parse_rules(text, mission_time=mission_time).snapshot)


def html(template: str, **parts: object) -> Markup:
    return Markup(_templates().get_template(template).render(parts))


def shown(view: View) -> Markup:
    """Facts and tables, as in a report."""
    return html("result.html", **view._asdict())


@cache
def _templates() -> jinja2.Environment:
    """Those of the reports, which escape users' text, and the workbench's own."""
    reports = report.templates()
    assert reports.loader
    own = jinja2.PackageLoader("causalkit.workbench")
    found = reports.overlay(loader=jinja2.ChoiceLoader([own, reports.loader]))
    found.globals = found.globals | {"words": repair, "text": text}
    return found
