"""crfner's encoder against the same layers in transformers, in float32."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain

import numpy as np
from harness import Figures, isolated, median_seconds
from plan import Plan
from recipes import sentences_of

from crfner.features.kinds.encoder import encode_all
from crfner.features.workload import workload
from crfner.reporting.tables import Table, number
from crfner.resources.encoder.encoder import Encoder, load_encoder

MODEL, LAYERS, SENTENCES = "hf:FacebookAI/roberta-base", 6, 200
THREADS = (1, 2)
_PEER_BATCH = 16
Sentences = list[list[str]]


def _with_crfner(encoder: Encoder, sentences: Sentences, threads: int) -> np.ndarray:
    with workload(jobs=threads):
        return encode_all(encoder, sentences, by_character=False)


def _with_transformers(encoder: Encoder) -> Callable[[Sentences, int], np.ndarray]:
    """It gets the same pieces, in batches of like length so that little of its work is padding."""
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = str(max(THREADS))
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    model = transformers.AutoModel.from_pretrained(
        MODEL.removeprefix("hf:"), num_hidden_layers=LAYERS, add_pooling_layer=False
    )
    (opening, closing, _), pad = encoder.marks, model.config.pad_token_id

    @torch.inference_mode()
    def encode(sentences: Sentences, threads: int) -> np.ndarray:
        torch.set_num_threads(threads)
        spelt = [encoder.spell(tokens) for tokens in sentences]
        inputs = [torch.tensor([opening, *chain.from_iterable(own), closing]) for own in spelt]
        order, found = sorted(range(len(inputs)), key=lambda index: len(inputs[index])), {}
        for first in range(0, len(order), _PEER_BATCH):
            batch = order[first : first + _PEER_BATCH]
            pieces = torch.nn.utils.rnn.pad_sequence([inputs[i] for i in batch], True, pad)
            states = model(pieces, attention_mask=pieces != pad).last_hidden_state.numpy()
            for index, rows in zip(batch, states, strict=True):
                counts = np.array([len(own) for own in spelt[index]])
                sums = np.add.reduceat(rows[1 : 1 + counts.sum()], counts.cumsum() - counts)
                found[index] = sums / counts[:, None]
        return np.concatenate([found[index] for index in sorted(found)])

    return encode


def _mean_cosine(ours: np.ndarray, theirs: np.ndarray) -> float:
    """Of standardised vectors. Raw ones share a few huge components, which would hide any error."""
    a, b = ((each - theirs.mean(axis=0)) / theirs.std(axis=0) for each in (ours, theirs))
    lengths = np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1)
    return float(np.mean((a * b).sum(axis=1) / lengths))


def both_sides(limit: int | None, repeats: int | None) -> Figures:
    sentences = [list(s.tokens) for s in sentences_of("harvey", "dev", limit or SENTENCES)]
    encoder = load_encoder(MODEL, LAYERS)
    sides = _with_transformers(encoder), partial(_with_crfner, encoder)
    theirs, ours = (encode(sentences, max(THREADS)) for encode in sides)  # and both are warm
    rates = {
        threads: [
            len(ours) / median_seconds(partial(encode, sentences, threads), repeats)
            for encode in sides
        ]
        for threads in THREADS
    }
    return {"rates": rates, "cosine": _mean_cosine(ours, theirs)}


def encoding(plan: Plan) -> Iterator[Table]:
    figures = isolated(both_sides, plan.limit, plan.repeats)
    rows = [
        [threads, number(theirs, ",.0f"), number(ours, ",.0f"), number(ours / theirs, ".1f")]
        for threads, (theirs, ours) in figures["rates"].items()
    ]
    header = ["threads", "transformers, float32", "crfner, 8 bits", "times as fast"]
    note = (
        "Tokens a second on HarveyNER tweets, with no cache of vectors. The mean cosine between "
        f"the two sides' standardised vectors is {figures['cosine']:.3f}."
    )
    yield Table(f"Encoding with {LAYERS} layers of RoBERTa", header, rows, note)
