"""Taggers, segmenters, their training and their files."""
