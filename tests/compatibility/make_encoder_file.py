"""How the folder `encoder` was made: python make_encoder_file.py FOLDER

A tagger that rests on a tiny random encoder alone, and the vectors and paths that it gave.
"""

import json
import runpy
import sys
import tempfile
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

import crfner
from crfner.datasets import SAMPLE_FOLDER

TOKENS = ["Water", "is", "over", "Corliss", "Rd.", "http://a.b/c", "北", "☂"]

folder, random = Path(sys.argv[1]), np.random.default_rng(0)
with tempfile.TemporaryDirectory() as scratch:
    model = Path(scratch, "tiny")
    model.mkdir()
    runpy.run_path(str(Path(__file__).parents[1] / "published" / "conftest.py"))["write_bert"](
        model
    )
    weights = {
        name: random.normal(name.endswith("Norm.weight"), 0.3, each.shape).astype("f4")
        for name, each in load_file(model / "model.safetensors").items()
    }
    save_file(weights, model / "model.safetensors")
    (features := Path(scratch, "set.toml")).write_text(
        f'resources.encoder = {{ encoder = "hf:{model}", layers = 2 }}\n'
        'groups.encoder.templates = ["bias", "encoder.vector"]'
    )
    tagger = crfner.train(crfner.read(SAMPLE_FOLDER / "dev.conll"), features=features)
tagger.save(folder / "tagger.crfner")
expected = {
    "tokens": TOKENS,
    "attributes": tagger.attributes(TOKENS),
    "paths": tagger.predict_nbest(TOKENS, 1),
}
(folder / "expected.json").write_text(json.dumps(expected))
