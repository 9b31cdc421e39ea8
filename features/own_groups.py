"""Feature groups of your own. Use them with: crfner train ... --groups features/own_groups.py"""

import re
from collections.abc import Sequence

import crfner

_HIGHWAY = re.compile(r"(?i)(i|ih|us|sh|fm|hwy)-?\d{1,4}")


def after_a_colon(tokens: Sequence[str]) -> list[bool]:
    first = tokens.index(":") if ":" in tokens else len(tokens)
    return [index > first for index in range(len(tokens))]


# A function of one token runs once for each distinct token. Here its neighbours see it too.
highway = crfner.Group(
    "highway", token=lambda token: bool(_HIGHWAY.fullmatch(token)), offsets=(-1, 0, 1)
)

# A function of the sentence gives a value for each token.
colon = crfner.Group("colon", sentence=after_a_colon)
