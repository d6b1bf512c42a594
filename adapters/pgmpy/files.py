"""Network files. BIF is read here; the others go through pgmpy's readers, and BIF through its writer.

Those readers drop or misread some of what the formats allow. So a file is first put in the form that
they expect, and what they would drop is refused by name.
"""

import itertools
import json
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...model import Diagram, ModelError, Place
from ..naming import escaped, identifiers, unescaped
from ..text import read_text
from ..xmltree import read_xml
from .inward import MAX_ROWS, Variable, from_variables
from .outward import network, to_variables

_STRING = r'"(?>(?:[^"\\]|\\.)*)"'
_COMMENT = r"//[^\n]*+|/\*.*?(?:\*/|\Z)"
_KEYWORD = "table|default|variable|probability|property|node|potential|states|data|decision|utility|class"
_KEPT = re.compile(r"\bvariable (\w+) \{[^{}]*+\{[^{}]*+\};\s*+property causalkit = (\S+) ;")
"""The property in which a BIF file keeps the names that are not identifiers, and a cost."""
_Lists = Mapping[str, Sequence[str]]


def read_network(path: Path, *, encoding: str | None) -> Diagram:
    suffix = path.suffix.lower()
    try:
        if suffix in (".bif", ".net"):
            text = re.sub(r"\r\n?", "\n", read_text(path, encoding))
            variables = _read_net(text) if suffix == ".net" else _read_bif(text)
        else:
            variables = _read_xdsl(path, encoding) if suffix == ".xdsl" else _read_xmlbif(path, encoding)
        return from_variables(variables)
    except ModelError as error:
        raise error if error.file else ModelError(error.message, Place(str(path))) from None
    except (ValueError, LookupError, AttributeError, TypeError, ArithmeticError, SyntaxError) as error:
        # pgmpy's readers have no error of their own.
        message = f"cannot read this as a {suffix[1:].upper()} network ({type(error).__name__}: {error})"
        raise ModelError(message, Place(str(path))) from None


def to_text(diagram: Diagram) -> str:
    """The diagram in BIF."""
    from pgmpy.readwrite import BIFWriter

    variables = to_variables(diagram)
    ids, renamed, kept = identifiers(variables, _identifier), {}, {}
    for name, variable in variables.items():
        states = identifiers([str(state) for state in variable.states], _identifier)
        spelt = [states[str(state)] for state in variable.states]
        renamed[ids[name]] = Variable(spelt, [ids[parent] for parent in variable.parents], variable.table)
        if ids[name] != name or variable.cost or list(variable.states) != spelt:
            text = json.dumps([name, list(variable.states), variable.cost], separators=(",", ":"))
            kept[ids[name]] = escaped(text, unsafe=' ;="/\\{}()')
    model = network(renamed)
    for node, text in kept.items():
        model.nodes[node]["causalkit"] = text
    return str(BIFWriter(model))


def _identifier(name: str) -> str:
    """pgmpy would take "table1" for the start of a table."""
    return re.sub(r"(table|default)(?=[0-9eE])", r"\1_", re.sub(r"[^A-Za-z0-9_]+", "_", name))


class _Shield:
    """Swaps the text that would confuse a reader for plain words, and back."""

    def __init__(self) -> None:
        self._words: dict[str, str] = {}
        self._texts: dict[str, str] = {}

    def hide(self, text: str) -> str:
        word = self._words.setdefault(text, f"_shielded{len(self._words)}_")
        self._texts[word] = text
        return word

    def token(self, match: re.Match[str]) -> str:
        """A comment goes, and a string loses its quotes."""
        text = match[0]
        if not text.startswith('"'):
            return " "
        plain = re.fullmatch(r"[A-Za-z0-9_]+", text[1:-1]) and not re.search(_KEYWORD, text)
        return f" {text[1:-1] if plain else self.hide(text[1:-1])} "

    def restored(self, variables: dict[str, Variable]) -> dict[str, Variable]:
        def shown(word: Any) -> Any:
            return (
                re.sub(r"_shielded\d+_", lambda m: self._texts[m[0]], word) if isinstance(word, str) else word
            )

        return {
            shown(name): replace(one, states=[*map(shown, one.states)], parents=[*map(shown, one.parents)])
            for name, one in variables.items()
        }


def _listed(text: str) -> list[str]:
    """Commas part the items, which may hold spaces. The older form of BIF has spaces alone."""
    return [item.strip() for item in text.split(",") if item.strip()] if "," in text else text.split()


def _bif_table(name: str, body: str, size: int, parents: list[list[str]]) -> NDArray[np.float64]:
    """With a row for each state. `parents` has the states of each."""
    if whole := re.match(r" ?table\b", body):
        return np.array(re.findall(r"[^ ,;]+", body[whole.end() :]), dtype=np.float64).reshape(size, -1)
    if math.prod(map(len, parents)) > MAX_ROWS:
        raise ModelError(f"the table of {name!r} has more than {MAX_ROWS:,} rows")
    rows: dict[tuple[str, ...], list[str] | None] = dict.fromkeys(itertools.product(*parents))
    for row in filter(str.strip, body.split(";")):
        given, _, numbers = row.strip().removeprefix("(").rpartition(")")
        states = tuple(_listed(given + "," * (len(parents) == 1)))
        if states not in rows or rows[states]:
            fault = "two rows for" if states in rows else "a row for the unknown states"
            raise ModelError(f"the table of {name!r} has {fault} ({given.strip()})")
        rows[states] = chances = numbers.replace(",", " ").split()
        if len(chances) != size:
            raise ModelError(f"the row ({given.strip()}) of {name!r} has {len(chances)} numbers, not {size}")
    return np.array([row or ["0"] * size for row in rows.values()], dtype=np.float64).T


def _bif_variables(text: str) -> dict[str, Variable]:
    """From text without comments, properties or line ends. pgmpy's reader is slow on many tables."""
    declared, tabled = [], []
    for block in filter(str.strip, re.split(r"\}(?! ?;)", text)):
        if found := re.fullmatch(r" ?variable ([^{]+?) ?\{ ?type \w+ ?\[ ?\d+ ?\] ?\{([^}]+)\} ?; ?", block):
            declared.append((found[1], _listed(found[2])))
        elif found := re.fullmatch(r" ?probability ?\(([^{|]+)(?:\|([^{]*))?\) ?\{(.*)", block):
            tabled.append((found[1].strip(), found[2], found[3]))
        elif block.strip() != "{":
            raise ModelError(f"expected a discrete variable or its probability, not {block.strip()[:60]!r}")
    states = dict(declared)
    # Some published networks spell a name in two letter cases.
    spelt = {name.lower(): name for name in states} | {name: name for name in states}
    owners, parents, tables = [], {}, {}
    for head, given, body in tabled:
        listed = [head, *_listed(f"{given or ''},")] if given or head in states else _listed(head)
        name, *causes = (spelt.get(one, spelt.get(one.lower(), one)) for one in listed)
        owners.append(name)
        parents[name] = causes
        if all(one in states for one in (name, *causes)):
            tables[name] = _bif_table(name, body, len(states[name]), [states[one] for one in causes])
    _once([name for name, _ in declared], owners)
    return _variables(states, parents, tables)


def _read_bif(text: str) -> dict[str, Variable]:
    shield, kept = _Shield(), dict(_KEPT.findall(text))
    text = re.sub(f"{_STRING}|{_COMMENT}", shield.token, text, flags=re.DOTALL)
    text = re.sub(r"(?<=[{;])\s*+property\s[^;]*+;|\A\s*+network\b[^{]*+", " ", text)
    if default := re.search(r"[{;]\s*+default\s", text):
        owner = re.findall(r"probability\s*\(\s*([^\s|)]+)", text[: default.start()])[-1]
        raise ModelError(f"cannot carry the default row in the table of {owner!r}; list each row")
    variables = _bif_variables(" ".join(text.split()))
    names = {}
    for name, variable in variables.items():
        names[name] = name
        if name in kept:
            names[name], states, variable.cost = json.loads(unescaped(kept[name]))
            variable.states = states if len(states) == len(variable.states) else variable.states
    if len(set(names.values())) < len(names):
        raise ModelError("two variables keep the same name in their causalkit property")
    return shield.restored(
        {
            names[name]: replace(one, parents=[names[p] for p in one.parents])
            for name, one in variables.items()
        }
    )


def _read_net(text: str) -> dict[str, Variable]:
    from pgmpy.readwrite import NETReader

    class Reader(NETReader):  # type: ignore[misc]
        def get_states(self) -> dict[str, list[str]]:
            """In one scan; pgmpy scans the whole file again for each node."""
            found = self.state_expr.search_string(self.network)
            return {name: list(one.statenames) for name, one in zip(self.variable_names, found, strict=True)}

    shield = _Shield()
    text = re.sub(rf"{_STRING}|%[^\n]*+|{_COMMENT}", shield.token, text, flags=re.DOTALL)
    other = r"(?:^|[{};])\s*+(continuous\s+node|function\s+node|decision|utility|instance)\s+([\w-]+)"
    if found := re.search(other, text):
        raise ModelError(f"cannot carry the {found[1]} {found[2]!r}: a diagram holds discrete chance nodes")
    text = re.sub(r"(?<=[{;])\s*+(?!(?:states|data)\b)\w++\s*+=[^;]*+;", " ", text)
    if found := re.search(r"\bpotential\s*+\(\s*+([\w-]+)[^{]*+\{\s*+\}", text):
        raise ModelError(f"cannot carry the potential of {found[1]!r}, which has no data")
    text = re.sub(r"(?<=\w)(?:node|states|data|potential)\b", lambda match: shield.hide(match[0]), text)
    text = " ".join(text.split())
    _once(re.findall(r"\bnode ([\w-]+)", text), re.findall(r"\bpotential ?\( ?([\w-]+)", text))
    reader = Reader(string=text or " ")
    return shield.restored(_variables(reader.variable_states, reader.variable_parents, reader.variable_cpds))


def _read_xmlbif(path: Path, encoding: str | None) -> dict[str, Variable]:
    from pgmpy.readwrite import XMLBIFReader

    for element in (element for part in read_xml(path, encoding) for element in part):
        if element.tag == "VARIABLE" and (kind := element.attributes.get("TYPE", "nature")) != "nature":
            raise element.error(f"cannot carry this {kind} variable: a diagram holds discrete chance nodes")
    reader = XMLBIFReader(**_xml_source(path, encoding))
    _once(reader.variables, [table.findtext("FOR") for table in reader.network.iter("DEFINITION")])
    return _variables(reader.variable_states, reader.variable_parents, reader.variable_CPD)


def _read_xdsl(path: Path, encoding: str | None) -> dict[str, Variable]:
    from pgmpy.readwrite import XDSLReader

    class Reader(XDSLReader):  # type: ignore[misc]
        def get_parents(self) -> Any:
            """pgmpy splits lists at single spaces."""
            for element in self.network.iter():
                element.text = " ".join((element.text or "").split())
            return super().get_parents()

    for part in read_xml(path, encoding):
        for node in part if part.tag in ("nodes", "dynamic") else ():
            if node.tag != "cpt" or part.tag == "dynamic":
                name = node.attributes.get("id")
                raise node.error(
                    f"cannot carry the <{node.tag}> {name!r} of <{part.tag}>; make it a plain table"
                )
    reader = Reader(**_xml_source(path, encoding))
    _once(reader.variables, [])
    return _variables(reader.variable_states, reader.variable_parents, reader.variable_CPD)


def _xml_source(path: Path, encoding: str | None) -> dict[str, str]:
    if encoding is None:
        return {"path": str(path)}
    return {"string": re.sub(r"\A\ufeff?(?:<\?xml.*?\?>)?", "", read_text(path, encoding))}


def _once(declared: list[str], tabled: list[str]) -> None:
    for names, what in ((declared, "is declared twice"), (tabled, "has two tables")):
        for name, times in Counter(names).most_common(1):
            if times > 1:
                raise ModelError(f"the variable {name!r} {what}")


def _variables(states: _Lists, parents: _Lists, tables: Mapping[str, Any]) -> dict[str, Variable]:
    """From a reader's tables, which have a row for each state and a column for each combination."""
    if unknown := {name for child in parents for name in (child, *parents[child])} - states.keys():
        raise ModelError(f"the variable {min(unknown)!r} is not declared")
    variables = {}
    for name, listed in states.items():
        if name not in tables:
            raise ModelError(f"the variable {name!r} has no table")
        shape = [len(states[node]) for node in (*parents[name], name)]
        table = np.array(tables[name], dtype=np.float64).T
        if table.size != np.prod(shape) or len(set(parents[name])) < len(parents[name]):
            raise ModelError(f"the table of {name!r} has {table.size} numbers, not {np.prod(shape)}")
        variables[name] = Variable(listed, list(parents[name]), table.reshape(shape))
    return variables
