"""Imports point one way, and only the commands talk to the user."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import crfner

PACKAGE = Path(crfner.__file__).parent
LAYERS = [
    {
        "version",
        "errors",
        "limits",
        "files",
        "archive",
        "bundled",
        "machine",
        "migrations",
        "escapes",
    }
    | {"lazy", "cache", "privacy", "_engine"},
    {"corpus"},
    {"text", "formats"},
    {"datasets"},
    {"crf"},
    {"scoring"},
    {"resources"},
    {"features"},
    {"crfsuite"},
    {"model", "estimator"},
    {"training", "output"},
    {"neural"},
    {"experiments"},
    {"reporting"},
    {"commands", "__main__"},
]


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def module_name(path):
    """A package's __init__.py goes by the package's name, as imports of it do."""
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    )


IMPORTS = {
    module_name(path): set(imported_by(path)) - {module_name(path)}
    for path in PACKAGE.rglob("*.py")
    if path != PACKAGE / "__init__.py" and not path.parent.name.startswith("bundled_")
}


def part(module):
    return module.split(".")[1]


def test_no_layer_imports_a_later_one():
    rank = {name: index for index, layer in enumerate(LAYERS) for name in layer}
    for module, names in IMPORTS.items():
        for name in names & IMPORTS.keys():
            assert rank[part(name)] <= rank[part(module)], f"{module} imports {name}"


def test_reporting_knows_nothing_of_training():
    for module, names in IMPORTS.items():
        if part(module) == "reporting":
            parts = {part(name) for name in names & IMPORTS.keys()}
            assert not parts & {"crf", "features", "model", "training", "neural"}, module


def test_there_is_no_cycle():
    graph = {module: names & IMPORTS.keys() for module, names in IMPORTS.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph)


def test_terminal_torch_and_layout_libraries_stay_in_their_layers():
    homes = {"click": "commands", "rich": "commands", "torch": "neural", "transformers": "neural"}
    homes |= dict.fromkeys(("jinja2", "matplotlib", "tabulate"), "reporting")
    for module, names in IMPORTS.items():
        for library in {name.split(".")[0] for name in names} & homes.keys():
            assert part(module) == homes[library], f"{module} imports {library}"


def test_every_public_name_resolves():
    assert [getattr(crfner, name).__module__.split(".")[0] for name in crfner.__all__] == [
        "crfner"
    ] * len(crfner.__all__)
