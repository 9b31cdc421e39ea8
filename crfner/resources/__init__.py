"""Lexicons, vectors and clusters that features draw on."""
