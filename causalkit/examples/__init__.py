"""The shipped examples."""
