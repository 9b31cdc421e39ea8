"""The manual's examples run, its links lead somewhere, and it names every command and flag."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from crfner.commands import main
from crfner.datasets import SAMPLE_FOLDER

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(python|console|toml)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run_console(block, cli):
    """Output that a page shows must be right, and `cat` of a new file makes that file."""
    for step in re.split(r"^\$ ", block.replace("\\\n", " "), flags=re.MULTILINE)[1:]:
        line, _, shown = step.partition("\n")
        words = shlex.split(line, comments=True)
        if words[0] == "cat" and shown and not Path(words[1]).exists():
            Path(words[1]).write_text(shown, "utf-8")
        elif words[0] == "crfner" and not shown and not {"|", ">", "<", "&&"} & set(words):
            cli(*words[1:])
        else:
            define = f'crfner() {{ {shlex.quote(sys.executable)} -m crfner "$@"; }}; '
            command = ["bash", "-eo", "pipefail", "-c", define + line]
            output = subprocess.check_output(command, encoding="utf-8")
            assert not shown or output == shown, line


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))],
    ids=lambda p: p.name,
)
def test_examples_run(page, cli, tagger_file, toy_hub, tmp_path, monkeypatch):
    """In order, beside the bundled sample. A TOML block that opens with `# NAME` is that file."""
    monkeypatch.setenv("CRFNER_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(toy_hub))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    shutil.copytree(SAMPLE_FOLDER, tmp_path, dirs_exist_ok=True)
    shutil.copytree(ROOT / "features", tmp_path / "features")
    shutil.copy(tagger_file, tmp_path / "model.crfner")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for language, block in EXAMPLE.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(block, str(page), "exec"), names)
        elif language == "console":
            run_console(block, cli)
        elif named := re.match(r"# (\S+\.toml)\n", block):
            Path(named[1]).write_text(block, "utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [*PAGES, *sorted(ROOT.glob("results/**/*.md"))], ids=lambda p: str(p.relative_to(ROOT))
)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def flags_of(command):
    for parameter in command.params:
        yield from (flag for flag in parameter.opts if flag.startswith("--"))
    for subcommand in getattr(command, "commands", {}).values():
        yield from flags_of(subcommand)


@pytest.mark.parametrize("name", main.list_commands(None))
def test_every_flag_is_documented(name):
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    assert f"`{name}" in (ROOT / "docs" / "commands.md").read_text("utf-8")
    flags = flags_of(main.get_command(None, name))
    assert [flag for flag in flags if not re.search(rf"{flag}(?![\w-])", manual)] == []
