"""Opening the checkpoint of any neural system."""

import hashlib
from pathlib import Path

from crfner.archive import opening_archive
from crfner.errors import error_at
from crfner.files import StrPath
from crfner.neural.bilstm import BilstmTagger
from crfner.neural.hardware import choose_device
from crfner.neural.joint import JointTagger
from crfner.neural.layers import as_array
from crfner.neural.loop import NeuralTagger
from crfner.neural.lstm_tagger import LstmTagger
from crfner.neural.recipes import CHECKPOINT
from crfner.text.batch import Finder

_TAGGERS: dict[str, type[LstmTagger]] = {"bilstm": BilstmTagger, "joint": JointTagger}


def load_checkpoint(source: StrPath, device: str = "auto") -> NeuralTagger:
    """A folder from `crfner neural`, or a Hugging Face token classifier by folder or name."""
    path = Path(source, CHECKPOINT)
    if not path.is_file():
        from crfner.neural.transformer import load_transformer  # takes seconds

        return load_transformer(source, device)
    with opening_archive(path, "neural checkpoint") as (kind, tree):
        if kind not in _TAGGERS:
            raise error_at(path, None, f"holds a {kind}, not a neural checkpoint")
        tagger = _TAGGERS[kind].from_tree(tree)
    return tagger.to(choose_device(device))


def size_in_bytes(tagger: Finder, source: StrPath) -> int:
    """Of our own file; or of a transformer's weights as float32."""
    if isinstance(tagger, LstmTagger):
        return Path(source, CHECKPOINT).stat().st_size
    return sum(weights.nbytes for weights in tagger.network.parameters())  # type: ignore[attr-defined]


def weights_checksum(tagger: Finder) -> str:
    """Of all that training sets. A model on the hub may change under one name."""
    network = getattr(tagger, "network", tagger)
    decoding = getattr(tagger, "labels", None), getattr(tagger, "threshold", None)
    digest = hashlib.sha256(repr(decoding).encode())
    for weights in network.parameters():  # type: ignore[union-attr]
        digest.update(as_array(weights).tobytes())
    return digest.hexdigest()[:16]
