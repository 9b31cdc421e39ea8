import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from crfner.commands import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("CRFNER_DATA") or ROOT.parent / "shared" / "data").resolve()


@pytest.fixture(scope="session")
def data():
    """The folder of public corpora."""
    if not (DATA / "harvey").is_dir():
        pytest.skip("needs the public corpora: point CRFNER_DATA at them")
    return DATA


@pytest.fixture(scope="session")
def cli():
    """Run the command in this process; unless `fails`, it must succeed. A crash always fails."""

    def run(*arguments, stdin=None, fails=False):
        result = CliRunner().invoke(
            main, [str(argument) for argument in arguments], input=stdin, catch_exceptions=False
        )
        assert (result.exit_code != 0) == fails, result.output
        return result

    return run
