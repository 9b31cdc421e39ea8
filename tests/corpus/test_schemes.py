import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics.sequence_labeling import get_entities
from seqeval.scheme import BILOU, IOB2, IOBES, IOE2, Tokens

from crfner.corpus.schemes import (
    SCHEMES,
    detect_scheme,
    malformed_spans,
    spans_from_tags,
    tags_from_spans,
)
from crfner.corpus.sentence import Span
from crfner.errors import CrfnerError

SPANS = (Span(0, 1, "A"), Span(1, 4, "A"), Span(5, 7, "B"))
TAGGED = {
    "iob2": "B-A B-A I-A I-A O B-B I-B",
    "iob1": "I-A B-A I-A I-A O I-B I-B",
    "ioe2": "E-A I-A I-A E-A O I-B E-B",
    "bioes": "S-A B-A I-A E-A O B-B E-B",
    "bilou": "U-A B-A I-A L-A O B-B L-B",
    "bmes": "S-A B-A M-A E-A O B-B E-B",
}


def any_tags(prefixes):
    return st.lists(st.sampled_from(["O", *(f"{p}-{t}" for p in prefixes for t in "XY")]))


@pytest.mark.parametrize(("scheme", "written"), TAGGED.items())
def test_each_scheme_is_written_read_and_detected(scheme, written):
    tags = written.split()
    assert tags_from_spans(SPANS, 7, scheme) == tags
    assert spans_from_tags(tags) == SPANS
    assert malformed_spans(tags, SPANS, scheme) == ()
    assert detect_scheme([(tags, SPANS)]) == scheme


@given(any_tags("BIES"))
def test_lenient_spans_are_seqevals(tags):
    expected = [Span(start, last + 1, name) for name, start, last in get_entities(tags)]
    assert list(spans_from_tags(tags)) == expected


@pytest.mark.parametrize(
    ("scheme", "oracle"), [("iob2", IOB2), ("bioes", IOBES), ("bilou", BILOU), ("ioe2", IOE2)]
)
@given(data=st.data())
def test_well_formed_spans_are_those_of_seqevals_strict_mode(scheme, oracle, data):
    tags = data.draw(any_tags(sorted(set(SCHEMES[scheme]))))
    spans = spans_from_tags(tags)
    malformed = malformed_spans(tags, spans, scheme)
    expected = [Span(e.start, e.end, e.tag) for e in Tokens(tags, oracle).entities]
    assert [span for span in spans if span not in malformed] == expected


def test_one_stray_tag_does_not_change_the_scheme():
    sentences = [["B-X", "I-X", "O"]] * 30 + [["B-X", "E-X"], ["O", "I-X"]]
    assert detect_scheme((tags, spans_from_tags(tags)) for tags in sentences) == "iob2"


def test_an_unknown_scheme_is_refused():
    with pytest.raises(CrfnerError, match="choose from iob2"):
        tags_from_spans((), 1, "bio2")
