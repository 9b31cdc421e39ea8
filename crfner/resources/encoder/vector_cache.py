"""The vectors of sentences that were encoded before."""

import hashlib
import json
from collections.abc import Sequence

import numpy as np

from crfner.resources.encoder.encoder import Encoder, Spelling
from crfner.resources.store import Store

_VECTORS = Store("encoders", "vectors")


def encode_once(encoder: Encoder, sentences: Sequence[Spelling]) -> list[np.ndarray]:
    """As `encoder.encode`, which is asked only for what the cache lacks."""
    keys = [hashlib.sha256(json.dumps([encoder.checksum, s]).encode()).digest() for s in sentences]
    found = _VECTORS.get(keys)
    missing = {key: s for key, s in zip(keys, sentences, strict=True) if key not in found}
    contents = (rows.astype("<f2").tobytes() for rows in encoder.encode(list(missing.values())))
    new = dict(zip(missing, contents, strict=True))
    _VECTORS.put(new)
    found |= new
    return [np.frombuffer(found[key], "<f2").reshape(-1, encoder.network.dim) for key in keys]
