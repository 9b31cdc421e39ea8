from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate

import pytest
from hypothesis import given
from hypothesis import strategies as st

import crfner
from crfner.corpus.sentence import WORD, Sentence, Span
from crfner.errors import CrfnerError
from crfner.features.kinds.lexicon import LENGTH_CLASSES, Phrases
from crfner.features.kinds.variety import Variety
from crfner.features.stream import Stream, WordTypes
from crfner.formats.segmented import segmented_sentence
from crfner.model import load
from crfner.model.segmenter import segmenter_in
from crfner.training.pipeline import train

AWKWARD = "北京我们的，。 \t\n\x1c\u3000a1１.@/:\u0301\u200d\ufe0f😀👩🇨🇳☀\ud800\x00\U00020000ﬁİ"
TEXTS = st.text(st.characters()) | st.text(st.sampled_from(AWKWARD))


@pytest.fixture(scope="module")
def segmenter(toys):
    return train(toys.segmented(200))


@pytest.fixture(scope="module")
def stored(segmenter, tmp_path_factory):
    path = tmp_path_factory.mktemp("segmenter") / "words.crfner"
    segmenter.save(path)
    return path


def test_learns_the_words_and_survives_storage(toys, segmenter, stored):
    wanted = toys.texts(50, seed=1)
    for model in (segmenter, load(stored)):
        assert model.segment_many("".join(words) for words in wanted) == wanted
    gold = toys.segmented(50, seed=1)
    assert segmenter.find_spans(gold) == [sentence.spans for sentence in gold]


@given(st.lists(TEXTS, max_size=4))
def test_joining_the_words_gives_back_all_but_white_space(segmenter, texts):
    for model in (segmenter, segmenter.with_words(["京我", "a1", "😀北", "1."])):
        for text, words in zip(texts, model.segment_many(texts), strict=True):
            assert "".join(words) == "".join(text.split())
            assert all(words)
            assert set(accumulate(map(len, text.split()))) <= set(accumulate(map(len, words)))
            assert words == model.segment(text)


@pytest.mark.parametrize("run", ["iPhone15", "ＡＢＣ１２", "3.14", "1,000", "cafe\u0301", "don't"])
def test_latin_words_and_numbers_stay_whole(segmenter, run):
    assert any(run in word for word in segmenter.segment(f"我们{run}的"))


@pytest.mark.parametrize("run", ["https://a.cn/b?c=1", "li@mail.cn", "😀", "👨‍👩‍👧", "🇨🇳", "👍🏽"])
def test_links_and_emoji_are_words_of_their_own(segmenter, run):
    # In the middle of a known word, which the model would otherwise keep together.
    assert segmenter.segment(f"电{run}机") == ["电", run, "机"]


def test_width_is_folded_in_the_features_but_not_the_output(toys):
    year = Sentence("在１９９８年", (Span(0, 1, WORD), Span(1, 6, WORD)))
    model = train([*toys.segmented(50), *[year] * 10])
    assert model.segment("在1998年") == ["在", "1998年"]
    assert model.segment("在１９９８年") == ["在", "１９９８年"]


def test_a_dictionary_takes_effect_at_once_and_leaves_the_original(segmenter):
    own = segmenter.with_words(["们喜", "们喜欢学", "学习的"])
    assert own.segment("我们喜欢学习的北京") == ["我", "们喜欢学", "习", "的", "北京"]
    assert segmenter.segment("我们喜欢") == ["我们", "喜欢"]
    assert own.with_words(["北"]).segment("们喜北京") == ["们喜", "北", "京"]
    long = "我们今天在哈尔滨学习电视机"
    assert segmenter.with_words([long]).segment(f"去{long}") == ["去", long]
    with pytest.raises(CrfnerError, match="list of words"):
        segmenter.with_words("北京")


def test_a_dictionary_ignores_case_and_never_cuts_a_latin_word(segmenter):
    own = segmenter.with_words(["C语言", "去", "去A"])
    assert own.segment("学习c语言") == ["学习", "c语言"]
    assert any("ABC" in word for word in own.segment("学习ABC语言"))
    assert own.with_words(["视", "视A"]).segment("电视AB")[1] == "视"


def test_threads_and_batches_change_nothing(toys, segmenter):
    texts = ["".join(words) for words in toys.texts(12_000, seed=2)]
    alone = segmenter.segment_many(texts)
    assert segmenter.segment_many(texts, n_jobs=2) == alone
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(segmenter.segment, texts[:100])) == alone[:100]


def test_each_text_keeps_its_own_words(segmenter):
    assert segmenter.segment_many(["我们", "", " ", "的"]) == [["我们"], [], [], ["的"]]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("我们\u200b 喜欢\u200b", ["我们\u200b", "喜欢\u200b"]),
        ("我\u200b们\u200b喜欢", ["我\u200b们", "\u200b喜欢"]),
        ("我们 \u200b\u200b 的", ["我们", "\u200b\u200b", "的"]),
    ],
)
def test_an_invisible_character_goes_with_a_word_beside_it(segmenter, text, words):
    assert segmenter.segment(text) == words


def test_the_word_list_lacks_a_sentences_own_words_in_training(toys):
    sentences = [*toys.segmented(99), Sentence("火星", (Span(0, 2, WORD),))]
    stream = Stream([sentence.tokens for sentence in sentences], WordTypes(), 1)
    begins = (
        Phrases.from_labels(sentences, None).marks(stream)[0, stream.positions] % LENGTH_CLASSES
    )
    assert begins[-2] == 0
    assert begins[0] == sentences[0].spans[0].end
    words = train(sentences).space.resources["words"]
    assert ("火", "星") in words.entries()[0]


@given(st.lists(st.text("甲乙丙", min_size=1, max_size=30), min_size=1, max_size=8))
def test_accessor_variety_matches_a_plain_count(texts):
    variety = Variety.from_tree(Variety.count(texts).to_tree(set()), ())
    stream = Stream(texts, WordTypes(), 1)
    for length in (2, 3, 4):
        left, right = {}, {}
        for number, text in enumerate(texts):
            for at in range(len(text) - length + 1):
                string = text[at : at + length]
                left.setdefault(string, set()).add(text[at - 1] if at else number)
                right.setdefault(string, set()).add(text[at + length : at + length + 1] or number)
        ranks = {s: min(len(left[s]), len(right[s])).bit_length() - 1 for s in left}
        strings = [text[at : at + length] for text in texts for at in range(len(text))]
        found = variety.views({})[f"av{length}"](stream).codes[stream.positions]
        assert found.tolist() == [ranks.get(string, 0) for string in strings]


def test_a_pipelines_segmenter_travels_inside_the_tagger(toys, stored, tmp_path, monkeypatch):
    monkeypatch.setenv("CRFNER_CACHE", str(tmp_path))
    (tmp_path / "words.crfner").write_bytes(stored.read_bytes())
    (tmp_path / "raw.txt").write_text("\n".join(map("".join, toys.texts(300))), "utf-8")
    (tmp_path / "set.toml").write_text(
        """
        [resources]
        cut = { segmenter = "words.crfner" }
        units = { embedding = "raw.txt", of = "cut.position" }
        [groups.words]
        templates = ["cut.word+cut.tag", "cut.graded", "cut.marginals", "units.vector"]
        """
    )
    train(toys.tagged(100), features=tmp_path / "set.toml").save(tmp_path / "tagger.crfner")
    (tmp_path / "words.crfner").unlink()
    tagger = load(tmp_path / "tagger.crfner")
    found = tagger.extract("张三今天 去哈尔滨")
    assert [entity[:4] for entity in found] == [("张三", "PER", 0, 2), ("哈尔滨", "GPE", 6, 9)]
    assert segmenter_in(tagger).segment("张三今天去") == ["张三", "今天", "去"]
    assert "滨2" in tagger.space.resources["units"].embedding.vectors.words


def test_the_command_answers_line_for_line(cli, stored, tmp_path):
    assert (
        cli("segment", stored, stdin="我们喜欢北京\n\n 去 上海").stdout
        == "我们 喜欢 北京\n\n去 上海\n"
    )
    (tmp_path / "words.txt").write_text("喜欢北京 3 n\n\n", "utf-8")
    (tmp_path / "text.txt").write_text("我们喜欢北京\n", "gb18030")
    options = "--dictionary", tmp_path / "words.txt", "--encoding", "gb18030"
    assert cli("segment", stored, tmp_path / "text.txt", *options).stdout == "我们 喜欢北京\n"


def test_the_command_refuses_a_tagger_without_a_segmenter(toys, cli, tmp_path):
    train(toys.tagged(20)).save(tmp_path / "tagger.crfner")
    result = cli("segment", tmp_path / "tagger.crfner", stdin="北京", fails=True)
    assert "holds no segmenter" in result.stderr


def test_the_dev_score_is_the_saved_models():
    dev = [segmented_sentence(["我", "在", "iPhone12", "北京", "2017"], 0)] * 5
    train = [segmented_sentence(["我", "在", "北京"], 0)] * 20
    model = crfner.train(train, dev, settings={"epochs": 5})
    assert model.provenance["dev_f1"] == model.scores(model.answer(dev))["micro"]["f1"] > 0.5
