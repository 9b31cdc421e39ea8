"""The CRF itself: integer arrays in, numbers out."""
