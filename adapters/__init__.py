"""Other kinds of knowledge, in and out of diagrams."""
