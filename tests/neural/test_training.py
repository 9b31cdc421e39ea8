import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from crfner.archive import opening_archive, write_archive  # noqa: E402
from crfner.corpus.sentence import Sentence  # noqa: E402
from crfner.errors import CrfnerError  # noqa: E402
from crfner.formats.reading import read  # noqa: E402
from crfner.neural import bilstm, joint  # noqa: E402
from crfner.neural.checkpoints import load_checkpoint  # noqa: E402
from crfner.neural.loop import fit  # noqa: E402
from crfner.neural.recipes import BilstmRecipe, JointRecipe, TransformerRecipe  # noqa: E402
from crfner.neural.study import train_neural  # noqa: E402
from crfner.scoring.counts import count  # noqa: E402
from crfner.training.curriculum import Curriculum  # noqa: E402

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def words(files):
    return read(files / "words.txt", format="segmented")


@pytest.fixture(params=["bilstm", "transformer", "joint"])
def system(request, tweets, messages, words):
    """(train, recipe, sentences), with a recipe that is enough to fit the sentences."""
    if request.param == "bilstm":
        return train_neural, BilstmRecipe(30, 4, 0.05), tweets
    if request.param == "transformer":
        model = str(request.getfixturevalue("tiny_encoder"))
        return train_neural, TransformerRecipe(30, 4, 1e-2, model=model), tweets
    return partial(train_neural, segmented=words), JointRecipe(8, 2), messages


def weights(folder):
    tagger = load_checkpoint(folder, "cpu")
    return getattr(tagger, "network", tagger).state_dict()


def test_fits_a_tiny_corpus_and_predicts_the_same_once_loaded(system, tmp_path):
    train, recipe, sentences = system
    record = train(recipe, sentences, sentences, tmp_path, device="cpu")
    assert record["epochs"][record["best_epoch"] - 1]["dev_f1"] == 1
    tagger = load_checkpoint(tmp_path, "cpu")
    assert tagger.find_spans(sentences) == [sentence.spans for sentence in sentences]
    assert not (tmp_path / "resume.pt").exists()

    odd = [Sentence(()), Sentence(("", "\u200d", "\ud83d", "x" * 300)), sentences[0]]
    found = tagger.find_spans(odd)
    assert (found[0], found[2]) == ((), sentences[0].spans)
    assert tagger.find_spans([]) == []


def test_an_interrupted_run_resumes_to_the_same_weights(system, tmp_path):
    train, recipe, sentences = system
    recipe = replace(recipe, epochs=3)
    train(recipe, sentences, None, tmp_path / "whole", device="cpu")

    def interrupt(done, total, status):
        if status.startswith("epoch 3"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(recipe, sentences, None, tmp_path / "cut", device="cpu", progress=interrupt)
    redone = set()
    train(
        recipe,
        sentences,
        None,
        tmp_path / "cut",
        device="cpu",
        progress=lambda done, total, status: redone.add(status),
    )
    assert redone == {"epoch 3 of 3"}
    whole, cut = weights(tmp_path / "whole"), weights(tmp_path / "cut")
    torch.testing.assert_close(cut, whole, atol=0, rtol=0)


def test_the_checkpoint_is_the_best_epoch_and_not_the_last(tweets, tmp_path):
    class Forgetting(bilstm.BilstmLearner):
        def batches(self, indices, epoch, random):
            if epoch == 11:
                self.gold[:] = 0
            return super().batches(indices, epoch, random)

    recipe = BilstmRecipe(14, 4, 0.05)
    record = fit(lambda _: Forgetting(recipe, tweets, None, CPU), recipe, tweets, tweets, tmp_path)
    scores = [epoch["dev_f1"] for epoch in record["epochs"]]
    kept = count(tweets, load_checkpoint(tmp_path, "cpu").find_spans(tweets))
    assert kept.micro.f1 == max(scores) > scores[-1]


def test_the_threshold_is_tuned_on_dev_and_kept_in_the_checkpoint(tweets, tmp_path):
    """Two epochs leave the network unsure, so its best path finds too little."""
    f1 = {}
    for threshold in (None, 0, 0.4):
        folder, recipe = tmp_path / str(threshold), BilstmRecipe(2, 14, threshold=threshold)
        record = train_neural(recipe, tweets, tweets, folder)
        kept, tagger = record["epochs"][record["best_epoch"] - 1], load_checkpoint(folder)
        f1[threshold] = count(tweets, tagger.find_spans(tweets)).micro.f1
        assert (kept["threshold"], kept["dev_f1"]) == (tagger.threshold, f1[threshold])
        assert threshold in (None, tagger.threshold)
    assert f1[None] > max(f1[0], f1[0.4])


def test_a_released_checkpoint_has_no_threshold_and_takes_the_best_path(tweets, tmp_path):
    train_neural(BilstmRecipe(2, 14, threshold=0.03), tweets, None, tmp_path)
    tagger = load_checkpoint(tmp_path)
    eager = tagger.find_spans(tweets)
    with opening_archive(tmp_path / "model.neural", "checkpoint") as (kind, tree):
        released = {key: tree[key] for key in ("structure", "weights")}
    write_archive(tmp_path / "model.neural", kind, released)
    tagger.threshold = 0.0
    assert load_checkpoint(tmp_path).find_spans(tweets) == tagger.find_spans(tweets) != eager


def test_a_folder_is_never_taken_over(tweets, tmp_path):
    recipe = BilstmRecipe(epochs=1)
    first = train_neural(recipe, tweets, None, tmp_path / "run")
    assert train_neural(recipe, tweets, None, tmp_path / "run") == first
    with pytest.raises(CrfnerError, match="seed is 0, not 1"):
        train_neural(replace(recipe, seed=1), tweets, None, tmp_path / "run")
    with pytest.raises(CrfnerError, match="whose train is"):
        train_neural(recipe, tweets[1:], None, tmp_path / "run")
    with pytest.raises(CrfnerError, match="holds other files"):
        train_neural(recipe, tweets, None, tmp_path)


def test_a_damaged_checkpoint_is_named(tweets, tmp_path):
    train_neural(BilstmRecipe(epochs=1), tweets, None, tmp_path)
    path = tmp_path / "model.neural"
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(CrfnerError, match=r"model\.neural: .*damaged"):
        load_checkpoint(tmp_path)


def test_divergence_is_reported(tweets, tmp_path):
    with pytest.raises(CrfnerError, match="lower the learning rate"):
        train_neural(BilstmRecipe(3, 2, 1e38), tweets, tweets, tmp_path)
    assert train_neural(BilstmRecipe(1), tweets, tweets, tmp_path)["best_epoch"] == 1


@pytest.mark.parametrize("system", ["bilstm", "transformer"], indirect=True)
def test_a_curriculum_widens_and_anti_trains_on_other_sentences(system, tmp_path):
    train, recipe, sentences = system
    losses = []
    for anti in (False, True):
        paced = replace(recipe, epochs=4, curriculum=Curriculum("max", anti))
        epochs = train(paced, sentences, None, tmp_path / str(anti))["epochs"]
        assert [epoch["sentences"] for epoch in epochs] == [7, 11, 14, 14]
        losses.append(epochs[0]["loss"])
    assert losses[0] != losses[1]


def steps(messages, words, epoch, **settings):
    learner = joint.JointLearner(JointRecipe(batch_size=3, **settings), messages, words, None, CPU)
    batches = learner.batches(np.arange(len(messages)), epoch, np.random.default_rng(0))
    return "".join("-SNJ"[(b.clauses is not None) + 2 * (b.messages is not None)] for b in batches)


def test_each_mode_orders_its_steps_as_the_paper_says(messages, words):
    assert steps(messages, words, 0, mode="joint") == "JJJ"
    assert steps(messages, words, 1, mode="alternating") == "S" * 30 + "NNN"
    assert steps(messages, words, 0, mode="pre-train") == "SSSNNN"
    assert steps(messages, words, 1, mode="pre-train") == "NNN"
    assert steps(messages, words, 0, mode="alternating", weight=0) == "NNN"


def test_both_losses_reach_the_lstm_and_lambda_weighs_segmentation(messages, words):
    learner = joint.JointLearner(JointRecipe(weight=0.25), messages, words, None, CPU)
    model, rows = learner.model.eval(), np.arange(2)

    def gradient(clauses, named):
        loss = learner.loss(joint._Step(clauses, named))
        return torch.autograd.grad(loss, model.lstm.weight_ih_l0)[0]

    both, entities = gradient(rows, rows), gradient(None, rows)
    learner.recipe = JointRecipe(weight=1)
    segmentation = gradient(rows, None)
    assert segmentation.any() and entities.any()
    torch.testing.assert_close(both, 0.25 * segmentation + entities)


def test_the_segmentation_head_learns_to_segment(messages, words, tmp_path):
    recipe = JointRecipe(6, 4, mode="alternating")
    train_neural(recipe, messages, None, tmp_path, segmented=words)
    one_clause = words[1:]
    tagger = load_checkpoint(tmp_path)
    found = tagger._find(one_clause, tagger.word_scores, tagger.word_crf, 0.0)
    assert found == [each.spans for each in one_clause]


def test_segmented_text_is_learnt_a_clause_at_a_time(messages, words):
    clauses = joint.JointLearner(JointRecipe(), messages, words, None, CPU).clauses
    parts = np.split(np.array(clauses.words)[clauses.tokens], clauses.starts[1:-1])
    expected = ["我爱北京，", "今天很好。", "妈妈看王小明", "今天我看妈妈。"]
    assert ["".join(part) for part in parts] == expected
    assert clauses.lengths.tolist() == list(map(len, expected))


def test_templates_tell_apart_just_what_their_strings_do(messages):
    learner = joint.JointLearner(JointRecipe(weight=0), messages, (), None, CPU)
    keys = learner.messages.template_keys(np.arange(len(messages))).ravel().tolist()
    offsets = [(-2,), (-1,), (0,), (1,), (2,), (-2, -1), (-1, 0), (0, 1), (1, 2), (-1, 1)]
    names = [
        (template, *(f"##{''.join(s.tokens)}##"[index + 2 + offset] for offset in template))
        for s in messages
        for index in range(len(s.tokens))
        for template in offsets
    ]
    assert len(set(keys)) == len(set(names)) == len(set(zip(keys, names, strict=True)))


def test_command_trains_seeds_with_vectors_and_compare_reads_them(cli, files, tmp_path):
    vectors, corpus, runs = tmp_path / "vectors.txt", files / "tweets.conll", tmp_path / "runs"
    vectors.write_text(
        "water 0.1 0.5 0.2\nkaty -0.3 0.1 0.9\nbayou 0.7 0.2 -0.4\nnow 0.3 0.3 0.1\n"
    )
    options = ["--epochs", 12, "--batch-size", 4, "--learning-rate", 0.05, "--embedding", vectors]
    options += ["--dev", corpus, "--test", corpus, "--curriculum", "commonness", "--anti"]
    command = ["neural", "bilstm", corpus, "-o", runs, "--seeds", 2, *options]
    trained = json.loads(cli(*command, "--json").stdout)["runs"]
    assert [run["settings"]["seed"] for run in trained] == [0, 1]
    assert trained[0]["settings"]["curriculum"]["name"] == "anti-commonness"
    assert "±" in cli(*command).stdout

    (compared,) = json.loads(cli("compare", corpus, runs, "--json").stdout)["systems"]
    assert compared["f1_by_seed"] == [run["test"]["micro"]["f1"] for run in trained]
    assert min(compared["f1_by_seed"]) > 0
    assert compared["training"]["epochs"] == 12
    assert compared["training"]["vectors"] == "vectors from vectors.txt"


def test_the_other_commands_train(cli, files, tiny_encoder, tmp_path):
    common = ["--epochs", 1, "-o"]
    tweets, messages = files / "tweets.conll", files / "messages.conll"
    cli("neural", "transformer", tweets, "--model", tiny_encoder, *common, tmp_path / "a")
    config = json.loads((tmp_path / "a" / "config.json").read_text())
    assert "B-River" in config["label2id"]
    cli("neural", "joint", messages, "--segmented", files / "words.txt", *common, tmp_path / "b")
    assert isinstance(load_checkpoint(tmp_path / "b"), joint.JointTagger)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["bilstm", "--anti"], "--curriculum"),
        (["bilstm", "--device", "abacus"], "cannot use the device"),
        (["bilstm", "--learning-rate", "nan"], "must be above 0"),
        (["bilstm", "--threshold", "1"], "below 1"),
        (["joint"], "--segmented"),
        (["joint", "--lambda", "0"], "one character a token"),
    ],
)
def test_mistakes_are_explained(cli, files, tmp_path, arguments, message):
    result = cli("neural", *arguments, files / "tweets.conll", "-o", tmp_path, fails=True)
    assert message in result.stderr
