import itertools

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from crfner.corpus.sentence import Sentence  # noqa: E402
from crfner.model.tasks import EntityTask  # noqa: E402
from crfner.neural.bilstm import BilstmTagger  # noqa: E402
from crfner.neural.layers import CrfLayer, TunedVectors, run_lstm  # noqa: E402
from crfner.neural.loop import bucketed  # noqa: E402
from crfner.resources.vectors import Vectors  # noqa: E402


def test_crf_layer_agrees_with_autograd_over_every_legal_path():
    torch.manual_seed(0)
    labels = EntityTask(("A",))
    layer, legal = CrfLayer(labels), labels.legal
    torch.nn.init.normal_(layer.transitions)
    scores = torch.randn(5, len(labels), requires_grad=True)
    golds = [(1, 3, 0), (4, 4)]

    def total(rows, path):
        moves = sum(layer.transitions[a, b] for a, b in itertools.pairwise(path))
        return moves + sum(row[label] for row, label in zip(rows, path, strict=True))

    expected = 0
    for rows, gold in zip(scores.split([3, 2]), golds, strict=True):
        totals = [
            total(rows, path)
            for path in itertools.product(range(len(labels)), repeat=len(gold))
            if legal[-2, path[0]] and legal[-1, path[-1]] and legal[path[:-1], path[1:]].all()
        ]
        expected += torch.stack(totals).logsumexp(0) - total(rows, gold)
    found = layer.loss(scores, np.array([3, 2]), np.concatenate(golds).astype(np.int32))

    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
    gradients = [torch.autograd.grad(3 * x, [scores, layer.transitions]) for x in (found, expected)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("backwards", [False, True])
def test_a_batched_lstm_reads_each_sentence_as_if_alone(backwards):
    torch.manual_seed(0)
    lstm, inputs, lengths = torch.nn.LSTM(3, 4), torch.randn(8, 3), [2, 5, 1]
    order = (lambda rows: rows.flip(0)) if backwards else (lambda rows: rows)
    alone = torch.cat([order(lstm(order(rows))[0]) for rows in inputs.split(lengths)])
    torch.testing.assert_close(run_lstm(lstm, inputs, np.array(lengths), backwards), alone)


def test_character_features_are_each_words_own_convolution():
    words = ["a", "bayou", "ab"]
    tagger = BilstmTagger(words, EntityTask(("A",)), None).eval()
    spellings = tagger.encode([Sentence(words)]).spellings
    alone = [
        tagger.convolution(tagger.characters(torch.from_numpy(row[: len(word)])).T).amax(1)
        for row, word in zip(spellings, words, strict=True)
    ]
    torch.testing.assert_close(tagger._spelling_features(spellings), torch.stack(alone))


def test_a_word_that_training_lacked_keeps_its_pretrained_vector():
    vectors = Vectors(["old", "new"], np.array([[3, 4], [0, 2]]))
    table, words = TunedVectors(["old", "rare"], vectors, 2), ["old", "new", "never", "rare"]
    found = table(table.rows_of(words), table.fixed(words))
    torch.testing.assert_close(found[:3], torch.tensor([[0.6, 0.8], [0, 1], [0, 0]]))
    assert found[3].any()


def test_buckets_hold_each_sentence_once_and_waste_little():
    random = np.random.default_rng(0)
    lengths, indices = random.integers(1, 60, 2000), np.arange(0, 2000, 2)
    batches = bucketed(indices, lengths, 8, random)
    assert sorted(np.concatenate(batches)) == list(indices)
    assert sum(len(b) * lengths[b].max() for b in batches) < 1.1 * lengths[indices].sum()
