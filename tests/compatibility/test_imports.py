"""Every deep import that the manual shows works, as the first line of a program."""

import subprocess
import sys
from importlib.util import find_spec

import pytest

PROGRAMS = [
    "from crfner.corpus.schemes import tags_from_spans; from crfner import Span; "
    "assert tags_from_spans([Span(1, 3, 'X')], 3) == ['O', 'B-X', 'I-X']",
    "from crfner.corpus.tokenizer import Tokenizer; from crfner import Sentence; "
    "assert Tokenizer.fit([Sentence(['#', 'flood', 'now'])]).split('#rain') == ['#', 'rain']",
    pytest.param(
        "from crfner.neural.checkpoints import load_checkpoint; assert callable(load_checkpoint)",
        marks=pytest.mark.skipif(not find_spec("torch"), reason="needs the extra `neural`"),
    ),
]


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.split()[1])
def test_a_released_import(program):
    subprocess.run([sys.executable, "-c", program], check=True)
