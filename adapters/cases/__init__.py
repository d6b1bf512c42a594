"""Past cases."""
