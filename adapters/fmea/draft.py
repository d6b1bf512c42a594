"""From the rows of a failure-mode sheet to commented rules: cause, failure mode, effects and detections."""

import math
import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ...atomic import FilePath
from ...language.build import match_key
from ...language.tokens import quoted
from ...model import Diagram
from ...model.conditions import number_text
from ...model.names import fold
from ...model.probability import checked
from ..rules import name_text
from . import cells
from .sheet import Row, read_rows

OCCURRENCE = {1: 1e-7, 2: 1e-6, 3: 1e-5, 4: 1e-4, 5: 5e-4, 6: 2e-3, 7: 0.01, 8: 0.02, 9: 0.05, 10: 0.1}
"""The probability that each occurrence rank stands for."""
MISSION = 8760.0
STRENGTH = 0.9
PRIOR = 1e-3

_CODE = re.compile(r"[A-Z]{1,3}[-_.]?\d+(?:\.\d+)*[_:]\s*(?=\S)|F[CME][-_.]?\d+\s+(?=\S)")
"""A serial number, such as the FC01 of FC01_Air_in_grease. It makes a name the same under every item."""


class _Prior(NamedTuple):
    probability: float
    head: str
    value: str
    is_assumed: bool
    note: str = ""


@dataclass
class _Event:
    name: str
    """As a rule spells it."""
    item: str
    """Empty for what belongs to the whole plant."""
    description: str = ""
    priors: list[_Prior] = field(default_factory=list)
    actions: dict[str, None] = field(default_factory=dict)
    repair: float = 0.0
    is_caused: bool = False
    is_detection: bool = False


def fmea_to_rules(
    path: FilePath,
    *,
    mission_time: float | None = None,
    scale: Mapping[int, float] = OCCURRENCE,
    encoding: str | None = None,
) -> str:
    """The text of a rule file for an FMEA or FMECA in a CSV file or a workbook.

    Priors come from a rate or MTBF over `mission_time` hours (default 8,760), or else from the occurrence
    rank by `scale`. Every number that the sheet lacks is written as `Assumed(...)`.
    """
    Diagram().set_mission_time(mission_time)  # checks it
    scale = {rank: checked(p, f"the probability of rank {rank}", None) for rank, p in scale.items()}
    path = Path(path).expanduser()
    rows, unread = read_rows(path, encoding)
    draft = _Draft(rows, MISSION if mission_time is None else mission_time, scale)
    notes = [
        f"A draft from the failure-mode sheet {path.name}: cause -> failure mode -> effects and detections.",
        "Assumed(...) marks each number that the sheet lacks. causalkit check counts those that are left.",
        "Causes and modes belong to their item. An effect is one event wherever its words are the same, "
        "unless its column is of local effects. Rename events to join or separate them.",
    ]
    if draft.ranks:
        ranks = ", ".join(f"{rank}={probability:g}" for rank, probability in scale.items())
        notes.append(f"Occurrence ranks stand for these probabilities: {ranks}.")
    notes += [f"Columns that were not read: {', '.join(unread)}."] * bool(unread)
    lines = [f"# {line}" for note in notes for line in textwrap.wrap(_one_line(note), 108)]
    if draft.has_rates or mission_time is not None:
        lines += [
            "",
            f"Mission = {number_text(draft.hours)} h"
            + "  # assumed: the period that the priors refer to" * (mission_time is None),
        ]
    return "\n".join([*lines, *draft.lines(), ""])


class _Draft:
    def __init__(self, rows: list[Row], hours: float, scale: Mapping[int, float]) -> None:
        self.hours, self.scale, self.ranks, self.has_rates = hours, scale, False, False
        self.events: dict[str, _Event] = {}
        self.links: set[tuple[str, str]] = set()
        self.rules: dict[str, list[str]] = defaultdict(list)
        """The lines of each item."""
        self.prefix = _prefixes({row.cells.get("item", ""): None for row in rows})
        self.effects = {
            _meaning(effect): effect
            for row in reversed(rows)
            for is_local, cell in row.effects
            for effect in cells.effects(cell)
            if not is_local
        }
        self.causes: dict[tuple[str, str], set[str]] = defaultdict(set)
        for row in rows:
            self.causes[_mode_of(row)].update(map(fold, cells.parts(row.cells.get("cause", ""))))
        faults: list[_Event] = []
        for row in rows:
            faults = self.add(row, faults)

    def add(self, row: Row, above: list[_Event]) -> list[_Event]:
        """Add a row, and return the faults that it is about. One that only goes on is about those `above`."""
        item = row.cells.get("item", "")
        start, mode = len(self.rules[item]), self.event(" ".join(row.cells["mode"].split()).rstrip("."), item)
        causes = [self.cause(text, item) for text in cells.parts(row.cells.get("cause", ""))]
        faults = causes or ([mode] if row.is_new_mode else above)
        prior = self.prior(row, len(causes))
        for fault in faults:
            fault.priors += [prior] if prior and (causes or row.is_new_mode or not fault.priors) else []
            fault.actions |= {" ".join(row.cells["action"].split()): None} if "action" in row.cells else {}
            fault.repair = cells.duration(row, "repair")[0] if "repair" in row.cells else fault.repair
        for cause in causes:
            self.link(cause, mode, item)
        self.add_effects(row, mode, item)
        self.add_detections(row.cells.get("detection", ""), mode, item)
        if len(self.rules[item]) > start:
            about = [
                row.cells.get("function"),
                "severity" in row.cells and f"severity {row.cells['severity']}",
            ]
            note = "; ".join([f"Row {row.place.line}", *(text for text in about if text)])
            self.rules[item].insert(start, f"# {_one_line(note)}")
        return faults

    def add_effects(self, row: Row, mode: _Event, item: str) -> None:
        """Each column of effects follows from the one before. With a β, the last follows from the mode."""
        before = [mode]
        for level, (is_local, cell) in enumerate(row.effects, 1):
            effects = [self.event(text, item if is_local else "") for text in cells.effects(cell)]
            beta = cells.share(row, "beta") if "beta" in row.cells and level == len(row.effects) else None
            for cause in before if beta is None else [mode]:
                for effect in effects:
                    self.link(cause, effect, item, beta)
            before = effects or before

    def add_detections(self, cell: str, mode: _Event, item: str) -> None:
        """An instrument's tag names an event of the plant. Any other detection is a check of the item."""
        for text in cells.parts(cell):
            tags = cells.TAG.findall(text)
            for event in [self.event(tag, "") for tag in tags] or [self.event(text, item)]:
                if len(tags) == 1 and text != tags[0]:
                    event.description = event.description or text
                event.is_detection = True
                self.link(mode, event, item)

    def cause(self, text: str, item: str) -> _Event:
        """A cause that is listed as an effect elsewhere is that event, which joins the two rows."""
        effect = self.effects.get(_meaning(text))
        return self.event(text, item) if effect is None else self.event(effect, "")

    def event(self, text: str, item: str) -> _Event:
        prefix = self.prefix.get(item, "")
        is_own = not prefix or _CODE.match(text) or fold(text).startswith(f"{fold(prefix)} ")
        name = text if is_own else f"{prefix} {text[0].lower() + text[1:] if text[1:2].islower() else text}"
        return self.events.setdefault(match_key(name), _Event(name_text(name), item))

    def link(self, cause: _Event, effect: _Event, item: str, strength: float | None = None) -> None:
        if cause is not effect and (cause.name, effect.name) not in self.links:
            self.links.add((cause.name, effect.name))
            effect.is_caused = True
            given = f"Assumed({STRENGTH})" if strength is None else number_text(strength)
            self.rules[item].append(f"IF {cause.name} THEN {effect.name} (CF={given})")

    def prior(self, row: Row, causes: int) -> _Prior | None:
        if found := cells.hourly_rate(row):
            (rate, is_stated), self.has_rates = found, True
            notes = [] if is_stated else ["the sheet gives no unit"]
            if "alpha" in row.cells:
                rate, causes = rate * cells.share(row, "alpha"), len(self.causes[_mode_of(row)])
            if causes > 1:
                rate, notes = rate / causes, [*notes, f"shared evenly among {causes} causes"]
            head, value = (
                ("MTBF", f"{1 / rate:.12g} h")
                if rate and "rate" not in row.cells
                else ("Rate", f"{rate:.12g} /h")
            )
            return _Prior(-math.expm1(-rate * self.hours), head, value, bool(notes), ", ".join(notes))
        if "occurrence" not in row.cells:
            return None
        probability, rank = cells.occurrence(row, self.scale)
        self.ranks |= rank is not None
        cell = _one_line(row.cells["occurrence"])
        note = f"occurrence {cell}" + f", taken as rank {rank}" * (cell != str(rank))
        return _Prior(probability, "Pr", f"{probability:.12g}", rank is not None, note * bool(rank))

    def lines(self) -> Iterator[str]:
        members: dict[str, list[_Event]] = defaultdict(list)
        for event in self.events.values():
            members[event.item].append(event)
        # A false alarm must not outweigh the rarest fault.
        priors = (
            max(one.priors).probability if one.priors else PRIOR
            for one in self.events.values()
            if not one.is_caused
        )
        leak = min([PRIOR, *(p / 10 for p in priors if p)])
        for item in dict.fromkeys([*self.rules, ""]):
            own = [line for event in members[item] for line in _statements(event, leak)]
            names = [event.name for event in members[item] if item]
            group = f"Group({name_text(_one_line(item))})" if names else ""
            own += [f"{group} = {', '.join(names[at : at + 3])}" for at in range(0, len(names), 3)]
            if own or self.rules[item]:
                yield from ["", f"# ---- {_one_line(item) or 'The whole plant'}", *self.rules[item], *own]


def _statements(event: _Event, leak: float) -> Iterator[str]:
    name = event.name
    if event.priors:
        prior = max(event.priors)
        notes = [prior.note, "the highest of its rows" * (len({one.probability for one in event.priors}) > 1)]
        head, value = prior.head, f"Assumed({prior.value})" if prior.is_assumed else prior.value
        if event.is_caused:
            head, value = "Leak", f"Assumed({prior.probability:.3g})"
            notes.append("it is a cause in one row and has causes in another")
        yield f"{head}({name}) = {value}" + f"  # {'; '.join(filter(None, notes))}" * any(notes)
    elif not event.is_caused:
        yield f"Pr({name}) = Assumed({PRIOR})  # the sheet gives no number"
    elif event.is_detection:
        yield f"Leak({name}) = Assumed({leak:.1g})"
    if event.description:
        yield f"Describe({name}) = {quoted(event.description)}"
    if event.actions:
        yield f"Action({name}) = {quoted('; '.join(event.actions))}"
    if event.repair:
        yield f"Repair({name}) = {event.repair:.12g} h"


def _prefixes(items: Mapping[str, None]) -> dict[str, str]:
    """What starts the names of each item's events: its tag, as in `P-101A feed pump`, or else all of it."""
    firsts = {item: item.split()[0].rstrip(",:") for item in items if item}
    count = Counter(map(fold, firsts.values()))
    return {
        item: first if count[fold(first)] == 1 and re.search(r"[^\W\d].*\d", first) else _one_line(item)
        for item, first in firsts.items()
    }


def _mode_of(row: Row) -> tuple[str, str]:
    return row.cells.get("item", ""), fold(row.cells["mode"])


def _meaning(text: str) -> str:
    """Equal for the same words under different serial numbers."""
    code = _CODE.match(text)
    return fold(text[code.end() if code else 0 :].replace("_", " "))


def _one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())
