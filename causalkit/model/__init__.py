"""What a causality diagram is: events, gates, links and the checks that give them a meaning."""

from .conditions import And, AtLeast, Compare, Condition, Gate, Not, Or, Xor
from .diagram import Diagram, checked_diagram
from .errors import CausalKitError, EvidenceError, ImpossibleEvidence, ModelError, Place, TooLarge
from .events import Event
from .links import Link

__all__ = [
    "And",
    "AtLeast",
    "CausalKitError",
    "Compare",
    "Condition",
    "Diagram",
    "Event",
    "EvidenceError",
    "Gate",
    "ImpossibleEvidence",
    "Link",
    "ModelError",
    "Not",
    "Or",
    "Place",
    "TooLarge",
    "Xor",
    "checked_diagram",
]
