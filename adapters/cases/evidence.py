"""Past cases as a source of evidence."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ...arrays import Flags, Floats
from ...inference import Contribution
from ...model import BaseDiagram, EvidenceError
from ..alternatives import Alternatives, Labels
from .base import CaseBase
from .columns import Table
from .features import Encoder, Feature, Symptom, recorded, symptoms_seen
from .likelihood import FOLDS, LikelihoodRatio, fit_ratio, informative, related
from .retrieval import Matches, Where
from .sparse import SparseRatio

_FEW, _FEW_PER_RIVAL = 25, 3
"""The regressions need so many cases of a fault on average, or among many faults, so many for each other one.

With fewer, the sparse estimate does better.
"""
_SMALL, _LARGE = 1000, 5000
"""The most cases on which the sparse estimate follows regressions that found nothing; and the most at all."""
_CASES = 20_000
"""About how many cases are learnt from. Common faults are thinned, which does not change the ratio."""


class CaseEvidence:
    """A source: what past cases with the details in `query` say of the fault, beyond the observations.

    The values of the decision are events of the diagram, or states of the event that has its name.
    `labels` says what a value stands for where its name does not.
    """

    def __init__(self, base: CaseBase, query: Mapping[str, Any], *, labels: Labels | None = None) -> None:
        if not isinstance(base, CaseBase) or base.decision is None:
            raise EvidenceError("CaseEvidence needs a CaseBase that has a decision column")
        base.read(query)
        self.base, self._query, self._labels = base, dict(query), labels
        self._last: tuple[_Study, dict[str, Any], dict[str, Floats]] | None = None

    def __call__(self, diagram: BaseDiagram, evidence: Mapping[Any, Any], /) -> Contribution:
        table = self.base.table
        (decision,) = table.decisions
        origin = f"{len(table):,} past cases"
        values = [decision.plain(value) for value in decision.levels[1]]
        if not values:
            return Contribution({}, f"{origin}: none has a confirmed {decision.name}")
        alternatives = Alternatives.find(diagram, decision.name, values, self._labels)
        studies = _STUDIES.setdefault(table, {})
        if (study := studies.get(alternatives.meanings)) is None:
            study = studies[alternatives.meanings] = _Study(table, alternatives.meanings)
        if len(study.classes) < 2:
            return Contribution({}, f"{origin}: too few; it takes {FOLDS} each of two faults")

        query, inputs = self._encoded(study)
        seen = symptoms_seen(diagram, table, evidence, query)
        known = {symptom.column for symptom in seen}
        if not (new := [name for name in query if name not in known]):
            return Contribution({}, f"{origin}: no detail was given that the diagram has not seen")
        asked = {name: query[name] for name in inputs if name not in known}
        details, found = study.ratios(seen, inputs, asked)
        if not details:
            return Contribution({}, f"{origin}: nothing more to learn from {', '.join(new)}")
        ratios = dict(zip(study.classes, found.tolist(), strict=True))
        note = f"{origin}, by {', '.join(details)}: {alternatives.summary(ratios)}"
        return Contribution(alternatives.likelihood(ratios), note + alternatives.unmatched(values))

    def similar(
        self,
        evidence: Mapping[Any, Any] | None = None,
        k: int = 5,
        where: Where | None = None,
        *,
        diagram: BaseDiagram | None = None,
    ) -> Matches:
        """The cases nearest to the query together with those observations that the cases record too.

        Given the `diagram`, a column may also be headed by an event's tag, or by its name and a unit.
        """
        table, query = self.base.table, self.base.read(self._query)
        given = dict(self._query)
        columns = {} if diagram is None else recorded(diagram, table)
        for name, value in (evidence or {}).items():
            if symptom := columns.get(name):
                name, value = symptom.column, symptom.cell(value)
            found = table.names.find(name) if isinstance(name, str) else None
            if found is not None and found not in query:
                column = table.attributes[found]
                # A measurement observed as an interval has no reading to compare.
                if column.kind == "text" or not str(value).startswith(("<", ">", "(", "[")):
                    given = {key: one for key, one in given.items() if table.names.find(str(key)) != found}
                    given[found] = value
        return self.base.retrieve(given, k, where) if self.base.read(given) else Matches()

    def _encoded(self, study: "_Study") -> tuple[dict[str, Any], dict[str, Floats]]:
        """The query as the table reads it, and the inputs for those values that the cases can speak of."""
        last = self._last
        if last is None or last[0] is not study:
            query = self.base.read(self._query)
            encoded = {name: study.encoder(name).encode(value) for name, value in query.items()}
            last = self._last = study, query, {name: one for name, one in encoded.items() if one is not None}
        return last[1:]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_last": None}

    def __repr__(self) -> str:
        return f"CaseEvidence({self.base!r}, {self._query!r})"


class _Study:
    """Everything learnt from one table about one reading of its decisions."""

    def __init__(self, table: Table, meanings: tuple[Any, ...]) -> None:
        self._attributes = table.attributes
        classes = list(dict.fromkeys(meanings))
        labels = np.array([*map(classes.index, meanings), -1])[table.decisions[0].levels[0]]
        rng = np.random.default_rng(0)
        members = {one: np.flatnonzero(labels == at) for at, one in enumerate(classes)}
        members = {one: rows for one, rows in members.items() if len(rows) >= FOLDS}
        most = _CASES if len(table) <= _CASES else max(200, _CASES // max(len(members), 1))
        kept = [rng.permutation(rows)[:most] for rows in members.values()]
        self.classes = list(members)
        self._rows = np.concatenate([np.empty(0, dtype=np.int64), *kept])
        self._labels = np.repeat(np.arange(len(kept)), [len(rows) for rows in kept])
        # Sets of observed columns are many, but they share these steps.
        self.encoder = lru_cache(None)(self._encoder)
        self._regression = lru_cache(4096)(self._model)
        self._feature = lru_cache(1024)(self._symptom_feature)
        self._related = lru_cache(65536)(self._are_related)
        self._ratio = lru_cache(1024)(self._fit)
        self._sparse = lru_cache(256)(self._fit_sparse)

    def ratios(
        self, seen: Mapping[Symptom, int], inputs: Mapping[str, Floats], asked: Mapping[str, Any]
    ) -> tuple[Sequence[str], Floats]:
        """The details that matter, and the likelihood of each class."""
        cases, faults, ratio = len(self._rows), len(self.classes), None
        is_sparse = cases < min(_LARGE, faults * max(_FEW, _FEW_PER_RIVAL * faults))
        if not is_sparse:
            symptoms, details, ratio = self._regression(frozenset(seen), frozenset(asked))
        if ratio is None and (is_sparse or cases < _SMALL) and asked:
            row = np.concatenate([[], *(np.eye(one.size)[seen[one]] for one in _in_order(seen))])
            return self._sparse(frozenset(seen), frozenset(asked))(row, asked)
        if ratio is None:
            return (), np.ones(len(self.classes))
        states = [np.eye(symptom.size)[seen[symptom]] for symptom in symptoms]
        return details, ratio(
            np.concatenate([[], *states]), np.concatenate([inputs[name] for name in details])
        )

    def _fit_sparse(self, seen: frozenset[Symptom], asked: frozenset[str]) -> SparseRatio:
        symptoms = _in_order(seen)
        columns = [column.take(self._rows) for name, column in self._attributes.items() if name in asked]
        matrix = np.hstack([np.empty((len(self._rows), 0)), *(self._feature(one).matrix for one in symptoms)])
        return SparseRatio(self._labels, matrix, [(one, self._usable(one.name, symptoms)) for one in columns])

    def _usable(self, name: str, symptoms: Iterable[Symptom]) -> Flags:
        """Where a symptom is a gap, a detail that repeats it would look like news."""
        related = (self._feature(one).known for one in symptoms if self._related(one, name))
        return np.asarray(np.logical_and.reduce([self.encoder(name).feature.known, *related]))

    def _encoder(self, name: str) -> Encoder:
        return Encoder(self._attributes[name].take(self._rows))

    def _symptom_feature(self, symptom: Symptom) -> Feature:
        return symptom.feature(self._attributes[symptom.column].take(self._rows))

    def _are_related(self, symptom: Symptom, name: str) -> bool:
        return related(self._labels, self._feature(symptom), self.encoder(name).feature)

    def _model(
        self, seen: frozenset[Symptom], asked: frozenset[str]
    ) -> tuple[tuple[Symptom, ...], tuple[str, ...], LikelihoodRatio | None]:
        """The symptoms and details that matter, and the ratio on them."""
        symptoms = _in_order(seen)
        names = [name for name in self._attributes if name in asked]
        features = [self.encoder(name).feature for name in names]
        parents = [[symptom for symptom in symptoms if self._related(symptom, name)] for name in names]
        usable = [self._usable(name, symptoms) for name in names]
        chosen = informative(self._labels, list(map(self._feature, symptoms)), features, usable)
        needed = tuple(symptom for symptom in symptoms if any(symptom in parents[at] for at in chosen))
        details = tuple(names[at] for at in chosen)
        return needed, details, self._ratio(needed, details) if details else None

    def _fit(self, symptoms: tuple[Symptom, ...], details: tuple[str, ...]) -> LikelihoodRatio | None:
        features = [self.encoder(name).feature for name in details]
        return fit_ratio(self._labels, list(map(self._feature, symptoms)), features)


def _in_order(symptoms: Iterable[Symptom]) -> list[Symptom]:
    return sorted(symptoms, key=lambda symptom: (symptom.column, str(symptom.test)))


_STUDIES: WeakKeyDictionary[Table, dict[tuple[Any, ...], _Study]] = WeakKeyDictionary()
