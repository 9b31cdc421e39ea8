"""A crfner model's string features, as a careful python-crfsuite user would make them in Python."""

from collections.abc import Sequence
from typing import Any

from crfner.features.batch import Batch, WordTypes
from crfner.features.views import WordView
from crfner.model.predictor import Model

_EDGE = "<edge>"


class TemplateFeatures:
    """Each word's views are remembered. Views of a whole sentence, such as a phrase list's, are
    worked out in advance for `sentences`, and so cost the peer nothing.
    """

    def __init__(self, model: Model, sentences: Sequence[Sequence[str]]) -> None:
        space = model.space
        self._gap, self._templates = space.gap, [template for _, template in space.templates]
        self._by_word = {n: v for n, v in space.views.items() if isinstance(v, WordView)}
        self._ready: dict[tuple[str, ...], dict[str, list[Any]]] = {tuple(s): {} for s in sentences}
        for name in space.views.keys() - self._by_word.keys():
            batch = Batch(list(self._ready), WordTypes(), space.gap)
            codes, values = space.views[name](batch)
            own = iter(codes[batch.positions].tolist())
            for tokens, ready in self._ready.items():
                ready[name] = [values[next(own)] for _ in tokens]
        self.forget()

    def forget(self) -> None:
        self._words: dict[str, tuple[Any, ...]] = {}

    def _columns(self, tokens: Sequence[str]) -> dict[str, list[Any]]:
        if new := [word for word in tokens if word not in self._words]:
            described = [view.describe(new) for view in self._by_word.values()]
            self._words.update(zip(new, zip(*described, strict=True), strict=True))
        by_view = zip(*[self._words[word] for word in tokens], strict=True)
        columns = dict(zip(self._by_word, by_view, strict=True)) | self._ready[tuple(tokens)]
        edge = [_EDGE] * self._gap
        return {name: [*edge, *own, *edge] for name, own in columns.items()}

    def __call__(self, tokens: Sequence[str]) -> list[list[str]]:
        columns, items = self._columns(tokens), [[] for _ in tokens]
        for number, template in enumerate(self._templates):
            (name, _), *others = template.pattern
            values = columns[name]
            for other, distance in others:
                pairs = zip(values, columns[other][distance:], strict=False)
                values = [None if a is None or b is None else f"{a}|{b}" for a, b in pairs]
            for offset in template.offsets:
                prefix = f"{number}{'' if template.pooled else f'@{offset}'}="
                window = values[self._gap + offset :]
                for item, value in zip(items, window, strict=False):
                    if type(value) is list:
                        item += [prefix + part for part in value]
                    elif value is not None:
                        item.append(prefix + value)
        return items
