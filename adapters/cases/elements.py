"""The elements that a system is made of, and their weights."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ...model import ModelError
from .columns import ABSENT, Table


@dataclass(frozen=True)
class Element:
    """A part of a system: its weight β, and the weight of each of its features."""

    weight: float
    features: Mapping[str, float]


def grouped(table: Table, elements: Mapping[str, Iterable[str]]) -> dict[str, list[str]]:
    """The attributes of every element."""
    parts: dict[str, list[str]] = {}
    free = dict.fromkeys(table.attributes)
    for name, features in elements.items():
        listed = [features] if isinstance(features, str) else features
        parts[name] = [table.column(feature, ModelError).name for feature in listed]
        if not parts[name] or (name in table.attributes and parts[name] != [name]):
            raise ModelError(f"the element {name!r} needs attributes, and a name that no attribute has")
        for feature in parts[name]:
            if free.pop(feature, True):
                raise ModelError(f"the attribute {feature!r} is in two elements")
    return parts | {name: [name] for name in free}


def weighed(parts: Mapping[str, list[str]], weights: Mapping[str, float]) -> list[Element]:
    """An element weighs what its features add up to, unless it has a weight of its own."""
    elements = []
    for name, features in parts.items():
        given = {feature: weights.get(feature, 0.0) for feature in features}
        inner = given if any(given.values()) else dict.fromkeys(features, 1.0)
        elements.append(Element(weights.get(name, sum(given.values())), inner))
    return elements


def reached(elements: list[Element], query: Mapping[str, Any]) -> list[Element]:
    """The elements that count, and that `query` says something of that counts."""
    return [
        element
        for element in elements
        if element.weight
        and any(
            name in query and (weight or query[name] is ABSENT) for name, weight in element.features.items()
        )
    ]
