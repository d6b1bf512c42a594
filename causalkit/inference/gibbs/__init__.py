"""Estimates by sampling: forward from the priors, or by Markov chains when there is evidence."""

from .sampling import estimate

__all__ = ["estimate"]
