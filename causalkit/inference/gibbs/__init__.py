"""Gibbs."""
