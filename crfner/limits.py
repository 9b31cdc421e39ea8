"""Stated limits. Each is far above real use; input beyond one is refused before any work on it."""

MAX_LINE_CHARACTERS = 64_000_000
MAX_SENTENCE_TOKENS = 1_000_000
MAX_LABELS = 1024
MAX_JSON_DEPTH = 100
MAX_UNPACKED_BYTES = 8 * 2**30
MAX_VECTOR_DIMENSIONS = 16_384
