"""A labelled corpus in another case, to see how a model fares on such text."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from crfner.corpus.sentence import Sentence

Case = Callable[[str], str]


def has_case(text: str) -> bool:
    """Whether most of its letters are of a script that has capitals."""
    cased = sum(map(str.islower, text)) + sum(map(str.isupper, text))
    return 2 * cased > sum(map(str.isalpha, text))


def is_cased(sentences: Sequence[Sentence]) -> bool:
    sample = sentences[:: 1 + len(sentences) // 200]
    return has_case("".join(token for sentence in sample for token in sentence.tokens[:100]))


def _in_place(text: str, case: Case) -> str:
    """A letter such as ß, whose other case is longer, stays as it is, so that offsets stay true."""
    if len(changed := case(text)) == len(text):
        return changed
    stand_ins = "".join(c if len(c.upper()) == len(c.lower()) == 1 else "a" for c in text)
    each = zip(text, stand_ins, case(stand_ins), strict=True)
    return "".join(new if old == stand_in else old for old, stand_in, new in each)


def recased(sentences: Iterable[Sentence], case: Case) -> list[Sentence]:
    """With the same labels. `case` is such as `str.upper`."""
    texts: dict[str, str] = {}  # the sentences of a document share theirs
    result = []
    for sentence in sentences:
        if sentence.text is not None and sentence.text not in texts:
            texts[sentence.text] = _in_place(sentence.text, case)
        text, tokens = sentence.text and texts[sentence.text], sentence.tokens
        if isinstance(tokens, str):
            tokens = _in_place(tokens, case)
        elif sentence.has_text:
            tokens = tuple(_in_place(token, case) for token in tokens)
        else:
            tokens = tuple(map(case, tokens))
        result.append(replace(sentence, tokens=tokens, text=text))
    return result
