import os
from importlib.util import find_spec
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

import crfner
from crfner.commands import main
from crfner.corpus.datasets import load_dataset

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("CRFNER_DATA") or ROOT.parent / "shared" / "data").resolve()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """Python 3.14 has no gensim. There, a test that is stopped by its absence is skipped."""
    report = yield
    if call.excinfo and "needs gensim" in str(call.excinfo.value) and not find_spec("gensim"):
        report.outcome, report.longrepr = "skipped", (str(item.path), 0, "needs gensim")
    return report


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


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test reads or fills the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CRFNER_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def sample():
    """The bundled corpora, by split."""
    return load_dataset("sample")


@pytest.fixture(scope="session")
def tagger(sample):
    return crfner.train(sample["train"], sample["dev"], settings={"epochs": 10})


@pytest.fixture(scope="session")
def tagger_file(tagger, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.crfner"
    tagger.save(path)
    return path
