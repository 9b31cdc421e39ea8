"""Runs over seeds and grids, which give typed results."""
