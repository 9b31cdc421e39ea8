"""Builds the C extensions and places the bundled data. The metadata is in pyproject.toml."""

import os
import sys
from collections.abc import Sequence
from glob import glob
from pathlib import Path

from setuptools import Extension, find_packages, setup

# No -march=native: a wheel runs anywhere, and picks AVX2 at import. No -ffast-math: -infinity is
# how a transition is forbidden. No contraction: only the fused operations that we wrote.
FLAGS = (
    ["/O2", "/std:c11"]
    if sys.platform == "win32"
    else ["-O3", "-g0", "-std=c11", "-fno-math-errno", "-ffp-contract=off", "-fvisibility=hidden"]
)
# These come last and so prevail, unlike CFLAGS. The sanitizer tests use them.
FLAGS += os.environ.get("CRFNER_CFLAGS", "").split()


# The engine is many short loops, and many calls into Python's library.
ENGINE_FLAGS = ["-funroll-loops", "-fno-plt"] if sys.platform == "linux" else []


def extension(name: str, *sources: str, flags: Sequence[str] = ()) -> Extension:
    return Extension(
        name,
        [f"crfner/csrc/{source}" for source in sources],
        depends=sorted(glob("crfner/csrc/**/*.h", recursive=True)),
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        extra_compile_args=[*flags, *FLAGS],
        py_limited_api=True,
    )


ENGINE = sorted(Path("crfner/csrc/engine").glob("*.c"))
# features/ and lexicons/ exist once, at the root, and are installed inside the package.
BUNDLED = {"crfner.bundled_features": "features", "crfner.bundled_lexicons": "lexicons"}

setup(
    packages=[*find_packages(include=["crfner*"]), "crfner.corpus.sample", *BUNDLED],
    package_dir=BUNDLED,
    package_data={
        "": ["*.conll", "*.md", "*.py", "*.pyi", "*.toml", "*.tsv", "*.txt", "py.typed"],
        "crfner.reporting": ["page.html", "page.css"],
    },
    include_package_data=False,
    ext_modules=[
        extension("crfner.crf._core", "core_module.c", "kernels_baseline.c", "kernels_avx2.c"),
        extension(
            "crfner._engine", *(f"engine/{path.name}" for path in ENGINE), flags=ENGINE_FLAGS
        ),
        extension("crfner.estimator._dicts", "dicts_module.c"),
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
