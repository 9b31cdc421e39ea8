"""Training from plain text and a list of names."""
