import json

import pytest

transformers = pytest.importorskip("transformers")
pytest.importorskip("torch")

from crfner.corpus.sentence import Sentence  # noqa: E402
from crfner.errors import CrfnerError  # noqa: E402
from crfner.formats.reading import read  # noqa: E402
from crfner.neural.pieces import Aligner, window_bounds  # noqa: E402
from crfner.neural.transformer import load_transformer  # noqa: E402

PUBLISHED = "dslim/bert-base-NER"
TEXTS = [
    "Wolfgang Schäuble flew from Reykjavik to Brownsville with Lufthansa",
    "omg @Beyonce in O'Fallon #Houston http://t.co/Xy12 😀 U.S. Open!!",
]


@pytest.fixture(scope="module")
def published():
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download(PUBLISHED, "config.json")
    except OSError:
        pytest.skip(f"needs {PUBLISHED} from the Hugging Face hub")
    return load_transformer(PUBLISHED, "cpu")


@pytest.mark.parametrize("width", [1, 2, 7, 8])
def test_windows_answer_for_each_piece_once_and_with_context(width):
    for length in range(40):
        bounds = window_bounds(length, width)
        assert [i for _, first, last in bounds for i in range(first, last)] == list(range(length))
        for start, first, last in bounds:
            assert first == 0 or first - start >= width // 4
            assert last == length or start + width - last >= width // 4


def test_every_token_is_read_at_its_first_piece(tiny_encoder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_encoder)
    tokens = ["water", "Katy", "\u200d", "q" * 50, "now", "Bayou"] * 3
    (windows,) = Aligner(tokenizer, 16).windows([Sentence(tokens)])
    assert [token for window in windows for token in window.tokens] == list(range(len(tokens)))
    heads = [window.ids[place] for window in windows for place in window.positions]
    assert tokenizer.convert_ids_to_tokens(heads) == ["water", "k", "[UNK]", "q", "now", "b"] * 3
    assert {(len(w.ids), w.ids[0], w.ids[-1]) for w in windows} == {(16, 2, 3)}


def test_tags_are_those_of_the_transformers_pipeline(published):
    pipeline = transformers.pipeline(
        "token-classification", published.network, tokenizer=published.tokenizer, device="cpu"
    )
    ours = published.tag([Sentence(text.split()) for text in TEXTS])
    for text, tags in zip(TEXTS, ours, strict=True):
        at = {piece["start"]: piece["entity"] for piece in pipeline(text, ignore_labels=[])}
        starts = [i for i in range(len(text)) if i == 0 or text[i - 1] == " "]
        assert tags == [at[start] for start in starts]
        assert len(set(tags)) > 1


def test_an_entity_beyond_the_models_limit_is_found(published):
    tokens = ["it", "rained", "."] * 172 + ["then", "we", "visited", "Paris", "."]
    (spans,) = published.find_spans([Sentence(tokens)])
    assert spans == ((519, 520, "LOC"),)


def test_an_encoder_without_a_trained_head_is_refused(tiny_encoder, tmp_path):
    with pytest.raises(CrfnerError, match="not trained for token classification"):
        load_transformer(tiny_encoder)
    with pytest.raises(CrfnerError, match="cannot be loaded"):
        load_transformer(tmp_path)


def test_compare_maps_a_published_models_labels_on_wnut(published, cli, data, tmp_path):
    lines = (data / "wnut17" / "emerging.dev.conll").read_text(encoding="utf-8").split("\n\n")
    test = tmp_path / "test.conll"
    test.write_text("\n\n".join(lines[:16]) + "\n", encoding="utf-8")
    mapping = "PER=person,LOC=location,ORG=group,MISC=O"
    result = cli("compare", test, f"hf:{PUBLISHED}", "--map", mapping, "--json")
    (system,) = json.loads(result.stdout)["systems"]
    people = sum(span.type == "PER" for spans in published.find_spans(read(test)) for span in spans)
    assert system["types"]["person"]["predicted"] == people
    assert system["micro"]["correct"] > 0
    assert "MISC" not in system["types"]
    assert 400e6 < system["size_bytes"] < 450e6
