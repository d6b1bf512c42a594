"""Case-based retrieval after Gao, Li and Zhu, and past cases as evidence."""

from ..fuzzy import Trapezoid
from . import rough
from .base import CaseBase
from .columns import ABSENT
from .evidence import CaseEvidence
from .retrieval import Match, Matches
from .similarity import Difference, Equal, Ratio, SimilarityTable

__all__ = [
    "ABSENT",
    "CaseBase",
    "CaseEvidence",
    "Difference",
    "Equal",
    "Match",
    "Matches",
    "Ratio",
    "SimilarityTable",
    "Trapezoid",
    "rough",
]
