import itertools

import pytest

from crfner.corpus.schemes import tags_from_spans
from crfner.corpus.sentence import Sentence, Span


def sentence(*parts):
    """From (tokens, type or None) pairs."""
    tokens, spans = [], []
    for words, kind in parts:
        if kind:
            spans.append(Span(len(tokens), len(tokens) + len(words), kind))
        tokens += words
    return Sentence(tuple(tokens), tuple(spans))


def write_conll(path, sentences):
    blocks = (
        "".join(map("{} {}\n".format, s.tokens, tags_from_spans(s.spans, len(s.tokens))))
        for s in sentences
    )
    path.write_text("\n".join(blocks), encoding="utf-8")
    return path


@pytest.fixture(scope="session", autouse=True)
def torch():
    module = pytest.importorskip("torch", reason="needs the extra `neural`")
    module.set_num_threads(1)
    return module


@pytest.fixture(scope="session")
def tweets():
    places = [
        (["Brays", "Bayou"], "River"),
        (["Katy"], "Area"),
        (["Main", "at", "Gessner"], "Point"),
        (["Westheimer", "Road"], "Road"),
    ]
    frames = [(["water", "in"], ["now"]), ([], ["is", "flooded"]), (["avoid"], [])]
    labelled = [
        sentence((before, None), place, (after, None))
        for place, (before, after) in itertools.product(places, frames)
    ]
    return [*labelled, Sentence(("stay", "safe")), Sentence(("water", "is", "rising"))]


@pytest.fixture(scope="session")
def messages():
    names = [("北京", "GPE.NAM"), ("王小明", "PER.NAM"), ("妈妈", "PER.NOM")]
    frames = [("我爱", "。"), ("", "很好"), ("今天看", "")]
    return [
        sentence((before, None), name, (after, None))
        for name, (before, after) in itertools.product(names, frames)
    ]


@pytest.fixture(scope="session")
def files(tmp_path_factory, tweets, messages):
    folder = tmp_path_factory.mktemp("corpora")
    write_conll(folder / "tweets.conll", tweets)
    write_conll(folder / "messages.conll", messages)
    words = "我 爱 北京 ， 今天 很 好 。\n妈妈 看 王小明\n今天 我 看 妈妈 。\n"
    (folder / "words.txt").write_text(words, encoding="utf-8")
    return folder


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory, torch, tweets):
    """A random BERT that reads 16 pieces at most, and spells out words that are capitalised."""
    import transformers

    letters = "abcdefghijklmnopqrstuvwxyz"
    common = sorted({token for s in tweets for token in s.tokens if token.islower()})
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *common, *letters]
    pieces += [f"##{letter}" for letter in letters]
    folder = tmp_path_factory.mktemp("encoder")
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    transformers.BertTokenizer(vocabulary, model_max_length=16).save_pretrained(folder)
    config = transformers.BertConfig(
        vocab_size=len(pieces),
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=64,
        max_position_embeddings=16,
    )
    torch.manual_seed(0)
    transformers.BertModel(config).save_pretrained(folder)
    return folder
