"""Neural expert system."""
