"""A feature set: named groups of templates, the resources they draw on, and training settings."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from crfner.bundled import bundled_folder
from crfner.corpus.language import CHINESE, ENGLISH, LANGUAGES, OTHER
from crfner.errors import CrfnerError, error_at
from crfner.features.handcrafted import built_in_view
from crfner.features.resource import ResourceSpec, resource_class, resource_kinds
from crfner.features.sources import PREPARED, absolute
from crfner.features.templates import Template
from crfner.features.views import ColumnView, Group
from crfner.files import StrPath
from crfner.formats.lines import read_lines

ENCODER = "encoder"
DOCUMENT_GROUP = "context"
"""To leave this group out is also to make no second pass."""
_CONTENTS = ("without", "inherited_rate", "training", "resources", "groups")


@dataclass(frozen=True)
class GroupSpec:
    templates: tuple[Template, ...]
    rate: float = 1.0
    """Multiplies the online trainer's step size."""
    dropout: float | None = None
    """In place of the online trainer's own."""

    @classmethod
    def from_table(cls, name: str, table: Any) -> "GroupSpec":
        _check_keys(f"group {name!r}", table, ("templates", "rate", "dropout"))
        texts, rate, dropout = table.get("templates"), table.get("rate", 1.0), table.get("dropout")
        if not texts or not _is_strings(texts):
            raise CrfnerError(f'group {name!r} needs a list such as templates = ["lower @ -1..1"]')
        if not isinstance(rate, int | float) or not 0 < rate < 1e6:
            raise CrfnerError(f"the rate of group {name!r} must be a number above 0")
        if dropout is not None and (not isinstance(dropout, int | float) or not 0 <= dropout < 1):
            raise CrfnerError(f"the dropout of group {name!r} must be at least 0 and below 1")
        return cls(tuple(map(Template.parse, texts)), rate, dropout)

    def to_table(self) -> dict[str, Any]:
        table: dict[str, Any] = {"templates": [template.text for template in self.templates]}
        if self.rate != 1:
            table["rate"] = self.rate
        return table if self.dropout is None else {**table, "dropout": self.dropout}

    @property
    def views(self) -> set[str]:
        return {name for template in self.templates for name, _ in template.pattern}

    @property
    def reads_document(self) -> bool:
        return "recurrence" in self.views or any(each.elsewhere for each in self.templates)

    @property
    def reads_columns(self) -> bool:
        return any(isinstance(built_in_view(name), ColumnView) for name in self.views)


def _resource_from_table(name: str, table: Any, folder: Path) -> ResourceSpec:
    what, known = f"resource {name!r}", resource_kinds()
    _check_keys(what, table)
    kinds = [kind for kind in known if kind in table]
    own = [option for kind in kinds for option in resource_class(kind).option_names]
    _check_keys(what, table, (*known, "of", "optional", *own))
    if len(kinds) != 1 or not name.isidentifier():
        raise CrfnerError(f"{what} needs a plain name and one of {', '.join(known)}")
    kind, given = kinds[0], table[kinds[0]]
    sources = [given] if isinstance(given, str) else given
    if not sources or not _is_strings(sources) or not isinstance(table.get("of", ""), str):
        raise CrfnerError(f"{what} must name its source in quotes")
    if len(sources) > 1 and not resource_class(kind).takes_several_sources:
        raise CrfnerError(f"{what} takes one source; list the others apart")
    optional = table.get("optional", False)
    if optional is not False and not (optional is True and sources[0].startswith("hf:")):
        raise CrfnerError(f"{what}: optional = true is for hf: sources alone")
    located = tuple(absolute(source, folder) for source in sources)
    options = {option: table[option] for option in own if option in table}
    return ResourceSpec(kind, located, table.get("of"), optional, options)


def _resource_to_table(spec: ResourceSpec) -> dict[str, Any]:
    sources = spec.sources[0] if len(spec.sources) == 1 else list(spec.sources)
    table = {spec.kind: sources, "of": spec.of, "optional": spec.optional}
    return {key: value for key, value in table.items() if value} | dict(spec.options)


def _is_strings(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _check_keys(what: str, table: object, allowed: Sequence[str] | None = None) -> None:
    if not isinstance(table, dict):
        raise CrfnerError(f"{what} must be a table")
    for key in table:
        if allowed is not None and key not in allowed:
            raise CrfnerError(f"{what} has the unknown key {key!r}; it takes {', '.join(allowed)}")


@dataclass(frozen=True)
class FeatureSet:
    name: str
    groups: Mapping[str, GroupSpec]
    resources: Mapping[str, ResourceSpec] = field(default_factory=dict)
    training: Mapping[str, Any] = field(default_factory=dict)
    custom: tuple[Group, ...] = ()

    def needed_resources(self, groups: Iterable[str] | None = None) -> dict[str, ResourceSpec]:
        """Those that the groups use, directly or through another, in the order listed."""
        views = {view for name in groups or self.groups for view in self.groups[name].views}
        needed = {view.partition(".")[0] for view in views if "." in view}
        for name, spec in reversed(list(self.resources.items())):
            if name in needed and spec.of:
                needed.add(spec.of.partition(".")[0])
        return {name: spec for name, spec in self.resources.items() if name in needed}

    def prepared_files(self) -> list[str]:
        """The files that the groups use and that nobody can download."""
        sources = (s for spec in self.needed_resources().values() for s in spec.sources)
        return sorted({s.removeprefix(PREPARED) for s in sources if s.startswith(PREPARED)})

    def with_settings(self, settings: Mapping[str, Any]) -> "FeatureSet":
        return replace(self, training={**self.training, **settings})

    def without(self, names: Iterable[str]) -> "FeatureSet":
        dropped = set(names)
        if unknown := sorted(dropped.difference(self.groups)):
            raise CrfnerError(
                f"no group is called {unknown[0]!r}; there are {', '.join(self.groups)}"
            )
        return replace(self, groups={n: g for n, g in self.groups.items() if n not in dropped})

    def with_group(self, name: str, *templates: str) -> "FeatureSet":
        group = GroupSpec(tuple(map(Template.parse, templates)))
        return replace(self, groups={**self.groups, name: group})

    def with_resource(self, stem: str, kind: str, source: StrPath) -> tuple["FeatureSet", str]:
        """Also gives the name chosen for it: `stem`, numbered if that is taken."""
        names = (f"{stem}{number if number > 1 else ''}" for number in range(1, 10_000))
        name = next(n for n in names if n not in self.resources and n not in self.groups)
        spec = ResourceSpec(kind, (absolute(os.fspath(source), Path()),))
        return replace(self, resources={**self.resources, name: spec}), name

    def with_source(self, kind: str, source: StrPath) -> "FeatureSet":
        """With a new resource, and the groups that usually suit it."""
        result, name = self.with_resource(kind, kind, source)
        for group, templates in resource_class(kind).usual_groups(name, os.fspath(source)).items():
            result = result.with_group(group, *templates)
        return result

    def with_encoder(self, model: str) -> "FeatureSet":
        """With this Hugging Face model as the resource called "encoder", which is added if new."""
        source = f"hf:{model.removeprefix('hf:')}"
        if ENCODER not in self.resources:
            return self.with_source(ENCODER, source)
        if not self.resources[ENCODER].sources:
            raise CrfnerError("a continued model keeps its encoder; give no other")
        spec = replace(self.resources[ENCODER], sources=(source,))
        return replace(self, resources={**self.resources, ENCODER: spec})

    def with_custom(self, groups: Iterable[Group]) -> "FeatureSet":
        """A group whose function some template already uses gets no templates of its own."""
        result = replace(self, custom=(*self.custom, *groups))
        used = {view for spec in self.groups.values() for view in spec.views}
        for group in result.custom[len(self.custom) :]:
            if built_in_view(group.name):
                raise CrfnerError(
                    f"there is a built-in view called {group.name!r}; rename your group"
                )
            if group.name in used:
                continue
            if group.name in result.groups:
                raise CrfnerError(f"there is a group called {group.name!r} already; rename yours")
            offsets = " ".join(map(str, group.offsets))
            result = result.with_group(group.name, f"{group.name} @ {offsets}")
        return result

    def to_tables(self) -> dict[str, Any]:
        """The whole set as the contents of a TOML file that extends no other."""
        return {
            "training": dict(self.training),
            "resources": {
                name: _resource_to_table(spec) for name, spec in self.needed_resources().items()
            },
            "groups": {name: spec.to_table() for name, spec in self.groups.items()},
        }


def bundled_sets() -> list[str]:
    return sorted(path.stem for path in bundled_folder("features").glob("*.toml"))


def read_feature_set(
    name: StrPath, default: str, language: str = ENGLISH, within: tuple[Path, ...] = ()
) -> FeatureSet:
    """A bundled set by name, or a TOML file, as it is for a corpus in this `language`.

    `default` is the set that "default" stands for.
    """
    import tomllib  # tagging must start quickly

    label = default if name == "default" else os.fspath(name)
    if label in bundled_sets():
        path = bundled_folder("features") / f"{label}.toml"
    else:
        path = (within[-1].parent if within else Path()) / label
        if not path.exists():
            choices = ", ".join(["default", *bundled_sets()])
            raise error_at(path, None, f"no such file, nor one of the feature sets {choices}")
    if path.resolve() in within:
        raise error_at(path, None, "extends itself")
    try:
        tables = tomllib.loads("\n".join(line for _, line in read_lines(path)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise error_at(path, None, f"is not valid TOML: {error}") from error
    base = FeatureSet("", {})
    if "extends" in tables:
        base = read_feature_set(
            str(tables["extends"]), default, language, (*within, path.resolve())
        )
    try:
        _check_keys("the file", tables, ("extends", *_CONTENTS, "language"))
        _check_keys("language", by_language := tables.get("language", {}), LANGUAGES)
        for key, own in by_language.items():
            _check_keys(f"language.{key}", own, _CONTENTS)
        if language not in (ENGLISH, CHINESE, *by_language):
            language = OTHER
        features = _extended(_extended(base, tables, path), by_language.get(language, {}), path)
        if not features.groups:
            raise CrfnerError('has no groups; add [groups.NAME] tables, or extends = "default"')
        return features
    except CrfnerError as error:
        raise error_at(path, None, str(error)) from error


def _extended(base: FeatureSet, tables: dict[str, Any], path: Path) -> FeatureSet:
    if not _is_strings(tables.get("without", [])):
        raise CrfnerError('without must list groups, as in without = ["affixes"]')
    for key in ("training", "resources", "groups"):
        _check_keys(key, tables.setdefault(key, {}))
    factor = tables.get("inherited_rate", 1)
    if not isinstance(factor, int | float) or not 0 < factor < 1e3:
        raise CrfnerError("inherited_rate must be a number above 0")
    kept = base.without(tables.get("without", [])).groups
    groups = {name: replace(group, rate=factor * group.rate) for name, group in kept.items()}
    for name, table in tables["groups"].items():
        inherited = groups[name].to_table() if name in groups and isinstance(table, dict) else None
        groups[name] = GroupSpec.from_table(name, {**inherited, **table} if inherited else table)
    resources = dict(base.resources)
    for name, table in tables["resources"].items():
        resources[name] = _resource_from_table(name, table, path.parent)
    one_pass = {"votes": 0} if DOCUMENT_GROUP in base.groups.keys() - groups else {}
    training = {**base.training, **one_pass, **tables["training"]}
    return FeatureSet(path.stem, groups, resources, training)
