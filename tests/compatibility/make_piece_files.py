"""How format-1/pieces was made, with crfner 1.0: python make_piece_files.py FOLDER

For each scheme of word pieces: an embedding of a vocabulary trained on the bundled, invented
sample, and the vectors that it gave some words. One pickle holds all four embeddings' vectors.
"""

import json
import pickle
import sys
import tempfile
from pathlib import Path

import numpy as np
import tokenizers
from safetensors.numpy import save_file

from crfner.datasets import SAMPLE_FOLDER
from crfner.resources.embedding import build_embedding

WORDS = "the Harrowgate underwaters Winslade-Odell CAFÉS 北京 北海 Route63 rain☂fall don't ﬁre"
SCHEMES = {
    "wordpiece": tokenizers.BertWordPieceTokenizer,
    "byte-bpe": tokenizers.ByteLevelBPETokenizer,
    "bpe": tokenizers.SentencePieceBPETokenizer,
    "unigram": tokenizers.SentencePieceUnigramTokenizer,
}

folder, expected, tables = Path(sys.argv[1]), {}, {}
text = (SAMPLE_FOLDER / "train.conll").read_text("utf-8").splitlines()
for scheme, make in SCHEMES.items():
    tokenizer = make()
    tokenizer.train_from_iterator([*text, *["é北京"] * 50], vocab_size=400, show_progress=False)
    table = np.random.default_rng(0).normal(size=(tokenizer.get_vocab_size(), 4)).astype("f4")
    with tempfile.TemporaryDirectory() as model:
        tokenizer.save(f"{model}/tokenizer.json")
        save_file({"embeddings": table}, f"{model}/model.safetensors")
        embedding = build_embedding(f"hf:{model}", cluster_counts=[2])
    embedding.save(folder / f"{scheme}.emb")
    tables[scheme] = embedding.vectors
    expected[scheme] = {w: embedding.vectors.lookup([w])[0].tolist() for w in WORDS.split()}
(folder / "vectors.pickle").write_bytes(pickle.dumps(tables))
(folder / "expected.json").write_text(json.dumps(expected))
