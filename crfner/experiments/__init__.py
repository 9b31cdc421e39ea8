"""Runs over seeds and grids, and their reports."""
