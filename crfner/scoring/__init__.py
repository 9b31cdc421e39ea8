"""Counts, scores, subsets, significance and agreement."""
