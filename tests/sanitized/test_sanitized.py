"""The fuzzers again, on a build with AddressSanitizer and UndefinedBehaviorSanitizer."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SANITIZE = "-fsanitize=address,undefined -fno-sanitize-recover=all"


@pytest.fixture(scope="module")
def sanitized(tmp_path_factory):
    """Run Python in a copy of the project that was built with the sanitizers."""
    if sys.platform != "linux" or not shutil.which("gcc"):
        pytest.skip("needs GCC on Linux")
    runtimes = [
        subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so.6")
    ]
    if not all(map(os.path.isabs, runtimes)):
        pytest.skip("GCC has no AddressSanitizer here")
    copy = tmp_path_factory.mktemp("sanitized")
    for folder in ("crfner", "features", "lexicons", "tests"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("*.so"))
    for file in ("setup.py", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, copy)
    flags = {"CC": "gcc", "CRFNER_CFLAGS": f"-O0 -g1 {SANITIZE}", "LDFLAGS": SANITIZE}
    build = [sys.executable, "setup.py", "-q", "build_ext", "--inplace", "--parallel", "2"]
    subprocess.run(build, cwd=copy, env={**os.environ, **flags}, check=True)
    environment = {
        **os.environ,
        "LD_PRELOAD": " ".join(runtimes),
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
        "PYTHONMALLOC": "malloc",  # Python's own pools would hide an overrun of a small block
        "PYTHONPATH": str(copy),
    }

    def run(*arguments):
        call = [sys.executable, *arguments]
        result = subprocess.run(call, cwd=copy, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout[-2000:] + result.stderr[:6000]
        return result.stdout

    return run


def test_the_binding_survives_spoiled_arguments(sanitized):
    output = sanitized("tests/sanitized/fuzz_binding.py")
    refused, count, module = re.match(r"(\d+) of (\d+) calls refused by (.*)", output).groups()
    assert 0.3 < int(refused) / int(count) < 0.9 and not Path(module).is_relative_to(ROOT)


def test_the_kernels_readers_and_loaders_stay_in_bounds(sanitized):
    chosen = [
        "tests/crf/test_lattice.py",
        "tests/crf/test_odds.py",
        "tests/crf/test_weights.py",
        "tests/features/test_encoding.py::test_pairs_are_found_however_full_their_table_is",
        "tests/features/test_lookup.py",
        "tests/features/test_views.py",
        "tests/corpus/test_token_rules.py",
        "tests/resources/test_look_up_rules.py::test_cased_views",
        "tests/resources/test_look_up_rules.py::test_word_pieces_are_those_of_the_tokenizers_library",
        "tests/model/test_document_rules.py",
        "tests/model/test_model_file.py",
        "tests/model/test_engine.py::test_any_text_gets_sound_answers",
        "tests/model/test_engine.py::test_a_damaged_model_is_refused_or_tags_soundly",
        "tests/estimator/test_crfsuite_exchange.py",
        "tests/formats/test_writing.py::test_damaged_files_are_read_soundly_or_refused",
    ]
    # Hypothesis is slow to start here, and the tests beside its own cover as much of Unicode.
    options = "-qx", "--capture=sys", "-k", "not test_any_words and not (rules and test_any_text)"
    assert " passed" in sanitized("-m", "pytest", *options, *chosen)
