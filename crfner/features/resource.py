"""A resource is knowledge that a model carries and offers as views, each named RESOURCE.VIEW.

A kind of resource is one subclass of `Resource`. Defining it is enough for feature sets to name it
and for model files to hold it.
"""

import importlib
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, ClassVar, NamedTuple, Self

from crfner.archive import Tree
from crfner.corpus.sentence import Sentence
from crfner.corpus.tokenizer import Tokenizer
from crfner.errors import Notify
from crfner.features import kinds
from crfner.features.views import Group, View

_CLASSES: dict[str, type["Resource"]] = {}

_TEXTS_AT_ONCE = 2000


@dataclass(frozen=True)
class ResourceSpec:
    """One entry of a feature set's [resources] table."""

    kind: str
    sources: tuple[str, ...]
    of: str | None = None
    """The view of an earlier resource that this one describes, in place of the token."""
    optional: bool = False
    """If its hub model cannot be fetched, train without the groups that use it."""
    options: Mapping[str, Any] = field(default_factory=dict)


class Context(NamedTuple):
    """What a resource may draw on while it is opened for one training corpus."""

    sentences: Sequence[Sentence]
    tokenizer: Tokenizer
    earlier: Mapping[str, "Resource"]
    """The resources that the feature set lists before this one."""
    notify: Notify
    words: "Units | None" = None
    """For a corpus in a script without spaces, whose words the tokenizer cannot find."""

    def split_many(self, texts: Iterable[str]) -> Sequence[Sequence[str]]:
        if self.words:
            return self.words.split_many(list(texts))
        if self.tokenizer.by_character:  # one string is far smaller than a list of its characters
            return list(map(self.tokenizer.characters, texts))
        rest, sentences = iter(texts), []
        while batch := list(islice(rest, _TEXTS_AT_ONCE)):
            sentences += self.tokenizer.read(batch)[0].tokens()
        return sentences


class Units(NamedTuple):
    """How to cut raw text into the values of a view, so that vectors can be trained for them."""

    name: str
    recipe: object
    """A JSON value that changes whenever `split_many` would."""
    split_many: Callable[[list[str]], list[list[str]]]


class Resource(ABC):
    kind: ClassVar[str]
    """Its key in a feature set, and its name in a model file."""
    takes_several_sources: ClassVar[bool] = False
    option_names: ClassVar[tuple[str, ...]] = ()
    """Further keys of its entry in a feature set. `open` checks their values."""
    is_slow: ClassVar[bool] = False
    """Whether its views outweigh all else, and share out the `workload`'s threads themselves."""

    def __init_subclass__(cls) -> None:
        _CLASSES[cls.kind] = cls

    @classmethod
    @abstractmethod
    def open(cls, spec: ResourceSpec, context: Context) -> Self:
        """The resource, ready to encode the context's sentences."""

    @abstractmethod
    def views(self, others: Mapping[str, View]) -> dict[str, View]:
        """`others` are the views of the resources listed before this one."""

    @abstractmethod
    def to_tree(self, used: set[str]) -> Tree:
        """What the views named in `used` need."""

    @classmethod
    @abstractmethod
    def from_tree(cls, tree: Tree, groups: Sequence[Group]) -> Self:
        """`groups` are the user's own, for a resource that holds a model."""

    @classmethod
    def fetch(cls, spec: ResourceSpec) -> None:
        """Tried before an optional resource is opened. A CrfnerError leaves its groups out."""
        return

    @classmethod
    def usual_groups(cls, name: str, source: str) -> dict[str, list[str]]:
        """Groups of templates that usually suit it, for a user who gives only its source."""
        return {}

    def units(self, view: str) -> Units | None:
        """None unless the view's values are pieces of text."""
        return None

    def with_documents(self, read: bool) -> Self:
        """One whose views may, or may not, read the other sentences of a sentence's document."""
        return self

    # A resource that is made from the training labels must hide each sentence's own from it.

    @property
    def hides_labels(self) -> bool:
        """Whether it serves only to encode the training corpus, until `whole` is called."""
        return False

    def whole(self) -> Self:
        """The resource for any text but the training corpus."""
        return self

    def continued(self, sentences: Sequence[Sentence]) -> Self:
        """One that was made from labels, with those of a further training corpus added."""
        return self


def resource_kinds() -> list[str]:
    return sorted({module.name for module in pkgutil.iter_modules(kinds.__path__)} | set(_CLASSES))


def resource_class(kind: str) -> type[Resource]:
    """A built-in kind is imported when first asked for, so a model pays only for those it has."""
    if kind not in _CLASSES and kind in resource_kinds():
        importlib.import_module(f"{kinds.__name__}.{kind}")
    return _CLASSES[kind]
