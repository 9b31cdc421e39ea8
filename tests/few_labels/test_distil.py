import json
from dataclasses import replace

import pytest

import crfner
from crfner.corpus.sentence import Sentence, Span
from crfner.experiments import teachers
from crfner.experiments.distillation import Measured, Verdict, choose_text, model_labelled
from crfner.experiments.systems import Loaded
from crfner.formats.streaming import Passage
from crfner.formats.writing import render
from crfner.neural.recipes import run_folders
from crfner.reporting.distillation import verdict_words
from crfner.scoring.counts import count_spans
from crfner.scoring.significance import Difference
from crfner.text.located import located_spans
from crfner.training.corpus import training_corpus

FEW = 15


@pytest.fixture(autouse=True)
def files(sample, tmp_path, monkeypatch):
    """A few labelled sentences, and the rest of the teacher's training corpus as plain text."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CRFNER_CACHE", str(tmp_path / "cache"))
    (tmp_path / "few.conll").write_text("".join(render(sample["train"][:FEW], "conll")), "utf-8")
    lines = [" ".join(sentence.tokens) + "\n" for sentence in sample["train"][FEW:]]
    (tmp_path / "text.txt").write_text("".join(lines), "utf-8")


@pytest.fixture
def distil(cli, tagger_file):
    def run(*options, teacher=tagger_file, text="text.txt", train="few.conll", **keywords):
        return cli("distil", teacher, text, "--train", train, "-o", "student", *options, **keywords)

    return run


@pytest.fixture
def corpus(sample):
    return training_corpus(sample["train"][:FEW])


@pytest.fixture
def teacher(tagger):
    return teachers.teacher_of("teacher", Loaded(tagger, tagger.splitter), "checksum")


def plain_text(corpus, lines, dev=(), limit=10**6):
    return choose_text((Passage(n, line) for n, line in enumerate(lines, 1)), corpus, dev, limit)


def test_the_student_gains_and_every_score_is_what_evaluate_gives(cli, distil, sample, tagger_file):
    dev = sample["dev"].path
    result = json.loads(distil("--dev", dev, "--json").stdout)
    cli("train", "few.conll", "--dev", dev, "-o", "untaught")
    for name, path in {
        "teacher": tagger_file,
        "student": "student",
        "untaught": "untaught",
    }.items():
        scores = json.loads(cli("evaluate", path, dev, "--json").stdout)
        assert result[name]["dev"]["micro"] == scores["micro"]
        assert result[name]["tokens_per_second"] > 0
    assert result["gain"]["low"] > 0.05


def test_raw_text_is_scored_as_evaluate_scores_it(cli, distil, sample, tagger_file, tmp_path):
    for name, sentences in (("few", sample["train"][:FEW]), ("dev", sample["dev"])):
        (tmp_path / f"{name}.jsonl").write_text("".join(render(sentences, "doccano")), "utf-8")
    result = json.loads(distil("--dev", "dev.jsonl", "--json", train="few.jsonl").stdout)
    for name, path in {"teacher": tagger_file, "student": "student"}.items():
        scores = json.loads(cli("evaluate", path, "dev.jsonl", "--json").stdout)
        assert result[name]["dev"]["micro"] == scores["micro"]


def test_the_student_records_its_teacher_and_claims_only_its_labelled_sentences(
    cli, distil, sample, tagger_file
):
    assert "no telling whether teaching helped" in distil().stdout
    student = crfner.load("student")
    record = student.provenance["model_labelled"]
    assert record["teacher"] == tagger_file.name and record["sentences"] > 150
    assert student.seen.copies(sample["train"][:FEW]).all()
    assert student.seen.copies(sample["train"][FEW:]).mean() < 0.1
    assert "model-labelled" in cli("inspect", "student").stdout
    cli("train", "few.conll", "--init", "student", "-o", "continued")
    assert crfner.load("continued").provenance["model_labelled"] == record


def test_repeats_and_copies_of_dev_sentences_are_left_out(corpus):
    held = "Water is over Corliss Road near the old mill tonight"
    dev = [Sentence(held.split())]
    lines = ["Ombry is dry", "", "OMBRY is dry!", " ".join(corpus.sentences[0].tokens)]
    lines += [f"RT {held}", "Quillon is not"]
    plain = plain_text(corpus, lines, dev)
    assert [text.line for text in plain.texts] in ([1, 6], [3, 6])
    assert (plain.repeats, plain.dev_copies, plain.over_limit) == (2, 1, 0)


@pytest.mark.filterwarnings("ignore:teacher found no")
def test_a_dev_sentence_inside_a_document_is_left_out(corpus, teacher):
    kept, held = "Flooding in Sedge Meadows and more rain to come", "Water is over Corliss Road"
    plain = plain_text(corpus, [f"{kept}\n\n{held}"], [Sentence(tuple(held.split()))])
    (taught,) = model_labelled(teacher, plain, corpus, {})
    assert (list(taught.tokens), taught.spans) == (kept.split(), (Span(2, 4, "AREA"),))


def test_excluded_texts_are_not_taught(distil, sample, tmp_path):
    def taught(*options):
        result = distil("--set", "epochs=1", "--json", *options)
        return json.loads(result.stdout)["model_labelled"]["sentences"]

    without = taught("--exclude", sample["test"].path)
    with open("text.txt", "a", encoding="utf-8") as stream:
        stream.writelines(" ".join(sentence.tokens) + "\n" for sentence in sample["test"])
    assert taught("--exclude", sample["test"].path) == without < taught() - 50


def test_an_endless_stream_is_read_only_so_far(corpus):
    def lines():
        yield from (f"one {'z' * length}" for length in range(1, 51))
        raise AssertionError("read more than twenty times the limit")

    plain = plain_text(corpus, lines(), limit=5)
    assert (len(plain.texts), plain.over_limit) == (2, 48)


def test_only_a_mixed_collection_is_chosen_from_by_nearness(sample):
    corpus = training_corpus(sample["train"][:150])
    alike = [" ".join(sentence.tokens) for sentence in sample["train"][150:]]
    plain = plain_text(corpus, alike, limit=300)
    assert not plain.by_nearness and plain.texts[-1].line > 60
    recipe = "whisk two eggs then fold flour gently into melted butter before baking"
    others = [f"{recipe} {'z' * length}" for length in range(1, 200)]
    plain = plain_text(corpus, [*others, *alike], limit=300)
    assert plain.by_nearness and min(text.line for text in plain.texts) > len(others)


def test_the_settings_that_are_given_reach_the_student(distil):
    distil("--set", "epochs=2", "--set", "dropout=0.5", "--set", "threshold=0.4")
    student = crfner.load("student")
    assert len(student.provenance["stages"]) == 2
    assert (student.provenance["settings"]["dropout"], student.threshold) == (0.5, 0.4)


def test_an_interrupted_run_resumes(teacher, sample, monkeypatch):
    monkeypatch.setattr(teachers, "_TOKENS_AT_ONCE", 100)
    texts, asked = [sentence.with_spans(()) for sentence in sample["dev"]], []

    def locate(batch):
        asked.append(len(batch))
        if len(asked) == 3:
            raise KeyboardInterrupt
        return teacher.locate(batch)

    watched = replace(teacher, locate=locate)
    with pytest.raises(KeyboardInterrupt):
        teachers.label_texts(watched, texts)
    assert teachers.label_texts(watched, texts) == teacher.locate(texts)
    assert sum(asked) - asked[2] == len(texts)


def test_a_retrained_teacher_does_not_get_the_old_labels(sample):
    found = []
    for size in (5, 200):
        model = crfner.train(sample["train"][:size], settings={"epochs": 3})
        model.save("teacher")
        found.append(teachers.label_texts(teachers.open_teacher("teacher", ()), sample["dev"]))
        assert found[-1] == model.find_spans(sample["dev"])
    assert found[0] != found[1]


def test_a_damaged_or_unwritable_cache_costs_only_time(distil, tmp_path, monkeypatch):
    def student():
        stderr = distil("--set", "epochs=1").stderr
        return (tmp_path / "student").read_bytes(), stderr.count("the cache cannot keep")

    expected = student()
    (labels,) = (tmp_path / "cache" / "teachers").iterdir()
    labels.write_bytes(b"not a database" * 100)
    assert student() == expected
    monkeypatch.setenv("CRFNER_CACHE", str(labels / "below a file"))
    assert student() == (expected[0], 1)


def test_a_file_of_predictions_teaches_as_the_model_that_made_it(cli, distil, tagger_file, sample):
    distil()
    direct = crfner.load("student").provenance["model_labelled"]["data"]
    with open("predicted.jsonl", "w", encoding="utf-8") as stream:
        stream.write(cli("tag", tagger_file, "text.txt").stdout)
    distil(teacher="predicted.jsonl")
    assert crfner.load("student").provenance["model_labelled"]["data"] == direct
    result = json.loads(
        distil("--dev", sample["dev"].path, "--json", teacher="predicted.jsonl").stdout
    )
    assert result["teacher"] == {"dev": None, "tokens_per_second": None}
    failed = distil(teacher="predicted.jsonl", text="-", stdin="Ombry is dry", fails=True)
    assert "has no prediction for the text that begins 'Ombry is dry'" in failed.stderr


def test_a_teacher_with_other_types_needs_a_map(distil, sample, tmp_path):
    lower = [
        s.with_spans(span._replace(type=span.type.lower()) for span in s.spans)
        for s in sample["train"]
    ]
    (tmp_path / "lower.conll").write_text("".join(render(lower, "conll")), "utf-8")
    assert "with --map;" in distil(teacher="lower.conll", fails=True).stderr
    warned = distil("--map", "area=AREA", teacher="lower.conll").stderr
    assert "left out: point (" in warned and "found no POINT" in warned
    assert crfner.load("student").types == crfner.train(sample["train"][:FEW]).types


def test_a_hugging_face_teacher_labels_raw_text(corpus, sample, cli, tmp_path, toy_hub):
    pytest.importorskip("transformers")
    from crfner.neural.checkpoints import load_checkpoint

    (bert,) = toy_hub.glob("*bert-base-uncased/snapshots/0000*")
    cli("neural", "transformer", "few.conll", "--model", bert, "--epochs", 1, "-o", "tuned")
    teacher = teachers.open_teacher("tuned", corpus.sentences, device="cpu")
    words = [Sentence(tuple(filter(str.isalpha, s.tokens))) for s in sample["dev"][:10]]
    expected = load_checkpoint(run_folders("tuned")[0], "cpu").find_spans(words)
    raw = plain_text(corpus, [sentence.located[0] for sentence in words]).texts
    assert any(expected)
    assert teachers.label_texts(teacher, raw) == list(map(located_spans, raw, expected))


def test_text_in_a_table_has_options_of_its_own(distil, sample, tmp_path):
    rows = [f"{n}\t{' '.join(s.tokens)}\tnone\n" for n, s in enumerate(sample["test"])]
    (tmp_path / "posts.tsv").write_text("n\tsaid\treply\n" + "".join(rows), "utf-8")
    assert "--plain-column" in distil(text="posts.tsv", fails=True).stderr
    (tmp_path / "said.txt").write_text("".join(row.split("\t")[1] + "\n" for row in rows), "utf-8")
    assert (
        distil("--plain-column", "said", text="posts.tsv").stderr == distil(text="said.txt").stderr
    )


@pytest.mark.parametrize(
    ("options", "keywords", "cause"),
    [
        (["--features", "contextual"], {}, "as slow as its teacher"),
        (["--set", "algorithm=lbfgs"], {}, "algorithm=adagrad"),
        ([], {"text": "few.conll"}, "no new text"),
        ([], {"text": "-", "train": "-"}, "only one of the files"),
        ([], {"text": "-", "stdin": "please stay safe tonight"}, "nothing to teach"),
        ([], {"teacher": "absent"}, "does not exist"),
    ],
)
def test_a_run_that_cannot_work_says_why(distil, tmp_path, options, keywords, cause):
    assert cause in distil(*options, **keywords, fails=True).stderr
    assert not (tmp_path / "student").exists()


@pytest.mark.parametrize(
    ("gain", "teacher_is_better", "words"),
    [
        ((0.05, 0.01, 0.09), True, ["Teaching helped", "+5.0 (95% interval +1.0 to +9.0)"]),
        ((0.01, -0.02, 0.04), True, ["did not clearly help", "Try more text"]),
        ((0.0, -0.02, 0.02), False, ["did not help", "teacher is no better"]),
    ],
)
def test_the_verdict_is_plain(gain, teacher_is_better, words):
    gold = [[Span(0, 1, "AREA")]]
    right, wrong = Measured(count_spans(gold, gold), 1), Measured(count_spans(gold, [[]]), 1)
    systems = {"teacher": right if teacher_is_better else wrong, "untaught": wrong}
    said = verdict_words(Verdict(systems, Difference(*gain, 0.5, 0.5)))
    assert [each for each in words if each not in said] == []


def test_a_map_that_the_teacher_was_trained_with_suits_the_student(cli, distil, sample):
    merge = "--map", "ROAD=PLACE,AREA=PLACE,RIVER=PLACE,POINT=O"
    cli("train", sample["train"].path, *merge, "--set", "epochs=3", "-o", "merged")
    result = distil(*merge, "--dev", sample["dev"].path, "--json", teacher="merged")
    assert crfner.load("student").types == ("PLACE",)
    assert json.loads(result.stdout)["teacher"]["dev"]["micro"]["f1"] > 0.8


@pytest.mark.parametrize(
    ("task", "content", "cause"),
    [
        ("tags", "the DT\ndog NN\n\na DT\ncat NN\n", "distil is for entities"),
        ("segment", "我们 喜欢 北京\n他们 喜欢 上海\n", "without entities"),
    ],
)
def test_other_tasks_are_refused(cli, distil, tmp_path, task, content, cause):
    (tmp_path / "other.txt").write_text(content, "utf-8")
    cli("train", "other.txt", "--task", task, "-o", "other")
    layout = ["--format", "conll"] * (task == "tags")
    assert cause in distil(*layout, train="other.txt", fails=True).stderr
    assert f"is for the task {task}" in distil(teacher="other", fails=True).stderr
    assert f"is for the task {task}" in cli("suggest", "other", "text.txt", fails=True).stderr
