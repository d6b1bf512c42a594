"""Exact inference: simplify, plan, then run."""
