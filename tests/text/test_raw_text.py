"""Text is split without sight of its labels, and spans keep their characters through it all."""

import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crfner import Sentence, Span
from crfner.corpus.tokenizer import Tokenizer
from crfner.text.breaks import Breaks, even_breaks
from crfner.text.labelled import Labelled
from crfner.text.located import cut_to_fit, located_spans
from crfner.text.splitter import Splitter


def labelled(marked):
    """From text with [brackets] around its entities, cut as a reader of span exports cuts it."""
    text, spans = "", []
    for index, part in enumerate(marked.replace("]", "[").split("[")):
        spans += [Span(len(text), len(text) + len(part), "X")] * (index % 2)
        text += part
    offsets = tuple(Tokenizer().offsets(text))
    bare = cut_to_fit(Sentence([text[a:b] for a, b in offsets], text=text, offsets=offsets), spans)
    edges = [start for start, _ in bare.offsets], [end for _, end in bare.offsets]
    return bare.with_spans(Span(edges[0].index(a), edges[1].index(b) + 1, "X") for a, b, _ in spans)


def pieces(text, breaks):
    split = Labelled.of([labelled(text)], Splitter(Tokenizer(), breaks))
    return [text[piece.offsets[0][0] : piece.offsets[-1][1]] for piece in split.pieces]


@pytest.mark.parametrize(
    ("training", "text", "tokens"),
    [
        (["in #[Eskmoor] #help #now"], "#Ansel #rain", "# Ansel # rain"),
        (["an [Eskmoor]-based crew"], "low-lying #land", "low - lying #land"),
        (["#PrayFor[Eskmoor] now"], "#StayDry http://t.co/AbCd", "#Stay Dry http://t.co/AbCd"),
        (["#[Eskmoor]2017"], "#rain2018", "# rain 2018"),
        (["#سيول_[الكويت]"], "#مطر_جدة", "#مطر _ جدة"),
        (["سيول ب[الكويت]", "مطر ب[جدة]"], "مطر بالرياض", "مطر ب الرياض"),
        (["[서울]에서 비가", "[부산]에서 눈이"], "대구에서 비가", "대구 에서 비가"),
        (["in [Eskmoor] #StayDry low-lying"], "#StayDry low-lying", "#StayDry low-lying"),
    ],
)
def test_the_tokenizer_splits_as_finely_as_the_entities_need(training, text, tokens):
    corpus = list(map(labelled, training))
    tokenizer = Tokenizer.fit(corpus)
    assert tokenizer.split(text) == tokens.split()
    assert Labelled.of(corpus, Splitter(tokenizer, Breaks())).unreachable == 0
    assert Tokenizer.from_json(tokenizer.to_json()) == tokenizer


def test_one_stray_label_does_not_make_every_word_split():
    corpus = [labelled("in [Eskmoor] now")] * 500 + [labelled("#PrayFor[Eskmoor]")]
    assert Tokenizer.fit(corpus).split("McKinney") == ["McKinney"]


@pytest.mark.parametrize("gap", ["\n\n", "\r\n\r\n", "\n \t\n", "\r\r", "\u2029", "\f"])
def test_a_paragraph_always_ends_a_sentence(gap):
    assert pieces(f"London{gap}Paris", Breaks()) == ["London", "Paris"]


def test_a_line_end_is_a_break_unless_the_text_was_wrapped():
    lines = ["Water is rising on Corliss Road and will not stop", "Stay home", "London", "Paris"]
    assert pieces("\r\n".join(lines), Breaks(lines=True)) == lines
    assert len(pieces("\n".join(lines), Breaks())) == 1
    for width in (24, 40, 72):
        wrapped = textwrap.fill(" ".join(lines * 4), width)
        assert pieces(wrapped, Breaks(lines=True)) == [wrapped]


def test_stops_end_sentences_but_not_abbreviations():
    sentences = ['He said "go."', "It is on Mtn. View at approx. five.", "Why?!", "北京。", "上海"]
    assert pieces(" ".join(sentences), Breaks(stops=True)) == sentences


def test_breaks_follow_the_training_corpus():
    def fitted(*texts):
        return Breaks.fit(list(map(labelled, texts)), longest=200)

    sentence = "Water is over [Corliss Road] today."
    assert fitted(sentence) == Breaks(lines=True, stops=True, any_case=True)
    assert fitted(f"{sentence} Stay home.") == Breaks(lines=True, stops=False)
    assert fitted(f"{sentence} " * 50) == Breaks(lines=True, stops=True, any_case=True)
    assert not fitted("Write to\n[9 Elm Road\nEskmoor]").lines


def test_long_sentences_are_broken_for_training_but_never_inside_a_span():
    whole = Sentence(["word"] * 1000, tuple(Span(n, n + 7, "X") for n in range(5, 990, 14)))
    split = Labelled.of([whole], Splitter(Tokenizer(), Breaks()), longest=200)
    assert split.unreachable == 0
    assert len(split.pieces) > 10
    assert split.predicted(split.batch.found(piece.spans for piece in split.pieces)) == [
        whole.spans
    ]
    assert even_breaks([*["word"] * 30, ".", *["Word"] * 60]) == [31]


WORDS = st.text("aB1_#-.é😀北 \n", max_size=6)


@given(
    st.lists(st.tuples(WORDS, WORDS.filter(lambda w: w and w == w.strip())), max_size=5), st.data()
)
def test_labels_never_change_the_pieces_and_no_span_moves(parts, data):
    sentence = labelled("".join(f"{before}[{entity}]" for before, entity in parts))
    switches = ("hashtags", "underscores", "humps", "numbered_words", "word_hyphens")
    tokenizer = Tokenizer(**{name: data.draw(st.booleans()) for name in switches})
    splitter = Splitter(tokenizer, Breaks(True, True))
    split, blind = (
        Labelled.of([sentence], splitter),
        Labelled.of([labelled(sentence.text)], splitter),
    )
    assert [piece.offsets for piece in split.pieces] == [piece.offsets for piece in blind.pieces]
    assert "".join(t for piece in split.pieces for t in piece.tokens) == "".join(
        sentence.text.split()
    )
    assert located_spans(split.gold[0]) == located_spans(sentence)
    (kept,) = split.batch.spans(split.batch.found(piece.spans for piece in split.pieces))
    assert set(kept) <= set(located_spans(sentence))
    assert len(kept) + split.unreachable == len(parts)
