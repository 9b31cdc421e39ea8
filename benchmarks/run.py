"""Time crfner and its peers in one run, and write the tables. docs/speed.md gives the method."""

import argparse
import compileall
import os
import platform
import shlex
import shutil
import sys
import tempfile
import time
import traceback
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path

from command import command
from encoding import encoding
from harness import share_one_process
from many_types import types
from plain_tags import tags
from plan import Plan
from recipes import TITLES
from regions import fill_regions
from segmenting import segmenting
from tagging import tagging
from training import estimator, training
from whole_job import baseline

from crfner.crf import _core
from crfner.crf.threads import thread_count
from crfner.files import make_folder, write_text
from crfner.machine import processor_name

_PARTS = baseline, tagging, command, segmenting, types, training, estimator, tags, encoding
PARTS = {part.__name__: part for part in _PARTS}
ROOT = Path(__file__).resolve().parent.parent
_PACKAGES = ("crfner", "numpy", "python-crfsuite", "sklearn-crfsuite", "jieba", "rjieba")
_PACKAGES += ("spacy", "en-core-web-sm")


def hardware() -> str:
    kernels = _core.select_kernels(os.environ.get("CRFNER_KERNELS") != "baseline")
    installed = {package.name.replace("_", "-"): package.version for package in distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in _PACKAGES if name in installed)
    return (
        f"{processor_name()}, {thread_count(-1)} cores, {kernels} kernels; {platform.system()}, "
        f"Python {platform.python_version()}, {versions}"
    )


def command_of(options: argparse.Namespace) -> str:
    """What remakes the tables."""
    words = ["python", "benchmarks/run.py", *options.parts]
    for name in "corpora", "repeats", "limit":
        if value := getattr(options, name):
            words += [f"--{name}", *(value if isinstance(value, list) else [str(value)])]
    return shlex.join(words + ["--released", "FOLDER"] * bool(options.released))


def save(folder: Path, part: str, tables: str, words: str) -> None:
    """Replace this part's region of the page, which is added if the part is new."""
    page = folder / "README.md"
    text = page.read_text("utf-8") if page.exists() else ""
    if f"<!-- {part} -->" not in text:
        write_text(page, f"{text}\n<!-- {part} --><!-- /{part} -->\n")
    fill_regions(page, {part: f"\n\n{tables}\n`{words}` on {hardware()}.\n\n"})


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--corpora", nargs="+", choices=TITLES, help="for the part training")
    parser.add_argument("--repeats", type=int, help="runs of every measurement, even long ones")
    parser.add_argument("--limit", type=int, help="use only so many sentences, as a quick check")
    parser.add_argument("--released", type=Path, help="an earlier crfner's folder, built in place")
    parser.add_argument("--keep", type=Path, help="a folder to keep models in, for the next run")
    parser.add_argument("-o", "--output", type=Path, help="default: results/speed, and README.md")
    options = parser.parse_args()
    if unknown := [part for part in options.parts if part not in PARTS]:
        parser.error(f"there is no part called {unknown[0]}; choose from {', '.join(PARTS)}")
    if any(value is not None and value < 1 for value in (options.repeats, options.limit)):
        parser.error("--repeats and --limit must be at least 1")
    if options.limit and not options.output:
        parser.error("figures from --limit mean nothing, so they need a folder of their own: -o")
    if options.released and not (options.released / "crfner" / "__init__.py").is_file():
        parser.error(f"{options.released} is not a checkout of crfner")
    if "tagging" in (options.parts or PARTS) and not find_spec("en_core_web_sm"):
        parser.error("tagging needs spaCy's model: python -m spacy download en_core_web_sm")
    return options


def main() -> int:
    options = parse()
    folder, failed = make_folder(options.output or ROOT / "results" / "speed"), []
    front_page = ROOT / "README.md"
    if options.output:
        front_page = Path(shutil.copy(front_page, folder / "front-page.md"))
    for variable in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS":
        os.environ[variable] = "1"
    if options.limit:
        share_one_process()
    # As pip does for the peers. Where Python may not write bytecode, each start would compile it.
    for checkout in filter(None, (ROOT, options.released)):
        compileall.compile_dir(checkout / "crfner", quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        corpora, work = options.corpora or list(TITLES), make_folder(options.keep or scratch)
        plan = Plan(work, corpora, options.repeats, options.limit, options.released)
        for part in options.parts or PARTS:
            print(f"Measuring {part}...", file=sys.stderr)
            began = time.perf_counter()
            try:
                tables = {}
                for table in PARTS[part](plan):  # a title may come again, with more rows
                    tables[table.title] = table.to_markdown()
                    save(folder, part, "\n".join(tables.values()), command_of(options))
                fill_regions(front_page, {f"speed-{k}": v for k, v in plan.headlines.items()})
                print(*tables.values(), sep="\n", flush=True)
            except Exception:  # the other parts are still worth having
                traceback.print_exc()
                failed.append(part)
            print(f"{part} took {time.perf_counter() - began:.0f} s", file=sys.stderr)
    if failed:
        print(f"Failed: {', '.join(failed)}", file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
