"""From a diagram to a fault tree. A link that is not certain becomes a basic event under an AND gate."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ...model import Compare, Condition, Diagram, ModelError, Not, Xor
from ...model.conditions import number_text
from ..folding import Folded, need, vote
from ..naming import Namer, escaped, identifiers
from ..unroll import linkage_name, links_into, unrolled
from .definitions import COST, ORIGINAL_NAME

_LETTER = "A-Za-z_À-ÖØ-öø-ÿ一-龥"
_NESTING = 40
"""A formula this deep goes on in a gate of its own, since XML readers limit nesting."""


def to_text(diagram: Diagram) -> str:
    if many := [name for name, event in diagram.events.items() if event.states]:
        raise ModelError(
            f"cannot carry the states of {', '.join(map(repr, many[:10]))}: "
            "the events of a fault tree are true or false"
        )
    root = _Writer(unrolled(diagram)).root
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


class _Writer:
    def __init__(self, diagram: Diagram) -> None:
        events, fresh = diagram.events, Namer(diagram.events)
        priors = {name: event.prior and event.prior[1] for name, event in events.items() if event.basic}
        self.gates: dict[str, Folded] = {}
        for name, links in links_into(diagram).items():
            ways = []
            for link in links:
                occurs: Folded = True
                if (chance := events[name].outcomes(link.strength)[1]) < 1:
                    occurs = fresh(linkage_name(link))
                    priors[occurs] = chance
                ways.append(vote(2, [link.cause or True, occurs]))
            self.gates[name] = vote(1, ways)
        self.ids = identifiers([*self.gates, *priors], _identifier)
        self.fresh = Namer(self.ids.values())

        self.root = Element("opsa-mef")
        self.tree = SubElement(self.root, "define-fault-tree", name="diagram")
        data = SubElement(self.root, "model-data")
        costs = {name: event.cost for name, event in events.items()}
        for name, cause in self.gates.items():
            self.define(self.tree, "define-gate", name, costs[name]).append(self.formula(cause, 0))
        for name, prior in priors.items():
            definition = self.define(data, "define-basic-event", name, costs.get(name))
            if isinstance(prior, float):
                SubElement(definition, "float", value=repr(prior))

    def define(self, parent: Element, tag: str, name: str, cost: float | None) -> Element:
        definition = SubElement(parent, tag, name=self.ids[name])
        notes = {COST: number_text(cost)} if cost else {}
        if self.ids[name] != name:
            SubElement(definition, "label").text = notes[ORIGINAL_NAME] = escaped(name)
        if notes:
            holder = SubElement(definition, "attributes")
            holder.extend([Element("attribute", name=key, value=value) for key, value in notes.items()])
        return definition

    def formula(self, condition: Folded, depth: int) -> Element:
        assert not isinstance(condition, Compare)
        if isinstance(condition, bool):
            return Element("constant", value=str(condition).lower())
        if isinstance(condition, str):
            return Element("gate" if condition in self.gates else "basic-event", name=self.ids[condition])
        if depth >= _NESTING:
            return self.apart(self.formula(condition, 0))
        if isinstance(condition, Xor):
            return self.parity(condition.inputs, depth)
        inputs = [self.formula(item, depth + 1) for item in condition.inputs]
        if isinstance(condition, Not):
            return self.connective("not", inputs)
        least = need(condition)
        if least in (1, len(inputs)):
            inputs = list({item.get("name", item): item for item in inputs}.values())
            return self.connective("or" if least == 1 else "and", inputs) if inputs[1:] else inputs[0]
        return self.connective("atleast", inputs, min=str(least))

    def parity(self, inputs: tuple[Condition, ...], depth: int) -> Element:
        """In pairs, which is all that SCRAM's XOR takes."""
        if len(inputs) == 1:
            return self.formula(inputs[0], depth)
        half = len(inputs) // 2
        return self.connective(
            "xor", [self.parity(part, depth + 1) for part in (inputs[:half], inputs[half:])]
        )

    def connective(self, tag: str, inputs: list[Element], **attributes: str) -> Element:
        """An event may be an argument only once, so a repeat goes through a gate."""
        element, seen = Element(tag, attributes), set()
        for item in inputs:
            element.append(self.apart(item) if item.get("name", item) in seen else item)
            seen.add(item.get("name", item))
        return element

    def apart(self, formula: Element) -> Element:
        name = self.fresh("part")
        SubElement(self.tree, "define-gate", name=name).append(formula)
        return Element("gate", name=name)


def _identifier(name: str) -> str:
    cleaned = re.sub(f"[^{_LETTER}0-9-]+|-(?=-|$)", "_", name)
    return cleaned if re.match(f"[{_LETTER}]", cleaned) else f"_{cleaned}"
