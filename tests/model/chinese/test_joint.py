import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logsumexp

from crfner.corpus.schemes import tags_from_spans
from crfner.crf.lattice import transitions_of
from crfner.crf.weights import StateWeights
from crfner.errors import CrfnerError
from crfner.features.feature_set import FeatureSet
from crfner.model import load
from crfner.model.segmenter import segmenter_in
from crfner.training import shared_embeddings
from crfner.training.data import Weights
from crfner.training.feature_choice import choose_features
from crfner.training.joint import MODES, JointSettings, encode_joint, fit_joint, train_joint
from crfner.training.settings import Settings


@pytest.fixture(scope="module")
def embedding(toys, tmp_path_factory):
    return toys.write_embedding(tmp_path_factory.mktemp("joint") / "characters.emb")


def encoded(toys, embedding, words=None, dev=None, **options):
    messages = toys.tagged(100)
    features = replace(choose_features(None, messages), training={"epochs": 8})
    words = words or toys.segmented(200, seed=1)
    return encode_joint(messages, words, embedding, dev, features=features, **options)


def plain_loss(task, chosen, margin, states, transitions, table, words):
    """-log P(gold) in double precision, from the text, sharing no kernel with the trainer."""
    own, block = task.data, shared_embeddings.shared_block(task.data)
    design, legal = own.train.design, np.where(own.task.legal, 0, -np.inf)
    labels, window = len(transitions), states[block.attributes()]
    places = [(s.tokens, at) for s in own.train.sentences for at in range(len(s.tokens))]
    total = 0.0
    for sentence in chosen:
        rows = []
        first, last = design.starts[sentence : sentence + 2]
        for token in range(first, last):
            row = states[design.ids[design.offsets[token] : design.offsets[token + 1]]].sum(axis=0)
            tokens, at = places[token]
            for slot, near in enumerate(range(at - 2, at + 3)):
                if 0 <= near < len(tokens):
                    row += table[words.index(tokens[near].replace("，", ","))] @ window[:, slot]
            row[0] += margin * (own.gold[token] > 0)
            rows.append(row[:labels])
        forward = legal[labels] + rows[0]
        for row in rows[1:]:
            forward = logsumexp(forward[:, None] + transitions + legal[:labels], axis=0) + row
        gold = own.gold[first:last]
        total += logsumexp(forward + legal[labels + 1])
        total -= np.choose(gold, np.transpose(rows)).sum() + transitions[gold[:-1], gold[1:]].sum()
    return total


def test_a_step_follows_the_finite_difference_gradient_of_the_joint_loss(
    toys, embedding, monkeypatch
):
    """Under heavy damping an AdaGrad step is the gradient times a constant, so it can be read."""
    data, weight, step, damping = encoded(toys, embedding), 0.7, 1e-3, 1e10
    words = [word.replace("，", ",") for word in data.vectors.words]
    monkeypatch.setattr(shared_embeddings, "_DAMPING", damping)
    rate, random = step * damping**0.5, np.random.default_rng(0)
    table = shared_embeddings.SharedTable(data.vectors.matrix, rate)
    plans = [(data.entities, np.array([3]), 1.0, 1.5), (data.words, np.array([5]), weight, 0.0)]
    heads = []
    for task, _, share, margin in plans:
        own = task.data
        groups = {n: replace(g, dropout=0.0, rate=1.0) for n, g in own.space.groups.items()}
        own.space.groups = groups
        labels = len(own.task)
        states = np.zeros((own.space.attributes, 4 if labels == 4 else 16), np.float32)
        states[:, :labels] = random.normal(0, 0.3, (len(states), labels))
        states = StateWeights.whole(states, labels)
        own = replace(own, start=Weights(states, random.normal(0, 0.3, (labels, labels))))
        settings = Settings(rate=rate, damping=damping, tying=0, margin=margin)
        heads.append(shared_embeddings.Head(own, settings, table.values, task.rows, share, 0))

    def parameters():
        own = [(head.trainer.weights.rows(), transitions_of(head.trainer.chain)) for head in heads]
        return [array.astype(np.float64) for array in (*own[0], *own[1], table.values)]

    def loss(values):
        return sum(
            share * plain_loss(task, chosen, margin, *values[2 * i : 2 * i + 2], values[4], words)
            for i, (task, chosen, share, margin) in enumerate(plans)
        )

    before = parameters()
    table.step([(head, plan[1]) for head, plan in zip(heads, plans, strict=True)])
    for index, after in enumerate(parameters()):
        gradient = (before[index] - after) / step
        assert np.abs(gradient).max() > 0.1
        for _ in range(4):
            direction = random.normal(size=after.shape)
            ends = [
                [*before[:index], before[index] + h * direction, *before[index + 1 :]]
                for h in (1e-5, -1e-5)
            ]
            slope = (loss(ends[0]) - loss(ends[1])) / 2e-5
            assert (gradient * direction).sum() == pytest.approx(slope, abs=0.03)


def learnt(data, *settings, seed=0):
    entities, words = fit_joint(data, JointSettings(*settings), seed)
    table = entities.data.space.resources[shared_embeddings.SHARED].embedding.vectors.matrix
    return np.concatenate(
        [array.ravel() for array in (*entities.result.weights.arrays, table)]
    ), words


def test_lambda_zero_is_training_on_entities_alone(toys, embedding):
    data, other = encoded(toys, embedding), encoded(toys, embedding, toys.segmented(30, seed=9))
    alone, words = learnt(data, "joint", 0)
    assert words is None
    for mode in MODES:
        assert np.array_equal(learnt(other, mode, 0)[0], alone)
    # It is also the limit of joint training, which a real weight moves well away from.
    assert np.abs(learnt(data, "joint", 1e-9)[0] - alone).max() < 1e-3
    assert np.abs(learnt(data, "joint", 1)[0] - alone).max() > 0.05


def test_segmentation_reaches_the_tagger_through_the_table_only(toys, embedding):
    data = encoded(toys, embedding)
    assert np.array_equal(learnt(data, "joint", 1, 0)[0], learnt(data, "joint", 0, 0)[0])


def test_the_seed_fixes_the_result_and_the_modes_differ(toys, embedding):
    data = encoded(toys, embedding)
    results = [learnt(data, mode, 1)[0].tobytes() for mode in MODES]
    assert len({*results, learnt(data, "joint", 1, seed=1)[0].tobytes()}) == 4
    assert learnt(data, "joint", 1)[0].tobytes() == results[0]


@pytest.mark.parametrize(
    ("mode", "sparse"), [*((mode, None) for mode in MODES), ("joint", "segment")]
)
def test_one_file_segments_and_tags(toys, embedding, tmp_path, mode, sparse):
    dev = toys.tagged(40, seed=3)
    data = encoded(toys, embedding, dev=dev, segment_features=sparse)
    train_joint(data, JointSettings(mode, 1)).save(tmp_path / "joint.crfner")
    tagger = load(tmp_path / "joint.crfner")
    assert tagger.find_spans(dev) == [sentence.spans for sentence in dev]
    assert segmenter_in(tagger).segment("我们很喜欢哈尔滨") == ["我们", "很", "喜欢", "哈尔滨"]
    vectors = tagger.space.resources[shared_embeddings.SHARED].embedding.vectors
    assert not data.vectors.lookup(["很"]).any()  # it was not pretrained
    assert vectors.lookup(["很"]).any()


def test_unsuitable_input_is_refused(toys, embedding):
    messages, words = toys.tagged(20), toys.segmented(20)
    with pytest.raises(CrfnerError, match="spaces between its words"):
        encode_joint(messages, messages, embedding)
    with pytest.raises(CrfnerError, match="a character in each token"):
        encode_joint(words, words, embedding)
    lbfgs = replace(choose_features(None, messages), training={"algorithm": "lbfgs"})
    with pytest.raises(CrfnerError, match="adagrad only"):
        encode_joint(messages, words, embedding, features=lbfgs)
    for weight in (-1, float("nan"), float("inf")):
        with pytest.raises(CrfnerError, match="lambda must be"):
            JointSettings(weight=weight)


def test_the_command(toys, cli, embedding, tmp_path):
    corpus, model = tmp_path / "train.conll", tmp_path / "joint.crfner"
    with corpus.open("w", encoding="utf-8") as stream:
        for sentence in toys.tagged(100):
            tags = tags_from_spans(sentence.spans, len(sentence.tokens))
            stream.writelines(f"{c}\t{tag}\n" for c, tag in zip(sentence.tokens, tags, strict=True))
            stream.write("\n")
    words = toys.write_segmented(tmp_path / "words.txt")
    common = "joint", corpus, "--segmented", words, "--embedding", embedding
    options = "--mode", "alternating", "--lambda", 1, "--set", "epochs=6", "--json"
    record = json.loads(cli(*common, "-o", model, *options).stdout)
    assert (record["joint"]["mode"], len(record["stages"])) == ("alternating", 6)
    assert cli("segment", model, stdin="张三去北京\n").stdout == "张三 去 北京\n"
    found = json.loads(cli("tag", model, "--to", "jsonl", stdin="张三去北京\n").stdout)
    assert [entity["text"] for entity in found["entities"]] == ["张三", "北京"]
    assert "is also an input" in cli(*common, "-o", words, fails=True).stderr


def test_without_dev_a_pilot_run_checks_the_threshold(toys, embedding, monkeypatch):
    """The pilot must read its own table: with the table at zero, it would find next to nothing."""
    scores = []

    def choose(f1_at, threshold, entities):
        scores.append(f1_at(0.32))
        return 0.123

    monkeypatch.setattr("crfner.training.thresholds.better_threshold", choose)
    vectors_alone = FeatureSet("vectors", {}, training={"epochs": 18})
    data = encode_joint(toys.tagged(100), toys.segmented(50), embedding, features=vectors_alone)
    piloted = fit_joint(data, JointSettings())[0].result
    assert (piloted.threshold, len(scores)) == (0.123, 1)
    assert scores[0] > 0.5
    data = data._replace(
        entities=data.entities._replace(data=replace(data.entities.data, settings=piloted.settings))
    )
    direct = fit_joint(data, JointSettings())[0].result
    assert np.array_equal(direct.weights.states.values, piloted.weights.states.values)
