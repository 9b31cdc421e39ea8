"""Toy stand-ins for every download, so that the scripts run unchanged, quickly and offline."""

import gzip
import json
import os
import re
import string
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file
from tokenizers import BertWordPieceTokenizer

from crfner.corpus.datasets import DATASETS, SAMPLE_FOLDER

ROOT = Path(__file__).resolve().parents[2]
SENTENCES, WIDTH, LAYERS = 40, 8, 12
# Python runs this in every new process. The toy files do not have the published checksums.
SITECUSTOMIZE = "import crfner.corpus.datasets as d; d._is_intact = lambda path, checksum: True"


def sample(name):
    blocks = (SAMPLE_FOLDER / name).read_text("utf-8").strip().split("\n\n")
    return [[line.split() for line in block.splitlines()] for block in blocks[:SENTENCES]]


def conll(sentences):
    return "".join("".join(" ".join(row) + "\n" for row in rows) + "\n" for rows in sentences)


def toy_corpus(name, split):
    if name == "twitter-clusters":
        return "00\tthe\t9\n01\twater\t5\n10\tstreet\t4\n"
    if name == "pku":
        lines = (SAMPLE_FOLDER / "segmented.txt").read_text("utf-8").splitlines(keepends=True)
        return "".join(lines[:SENTENCES]) if split == "train" else "".join(lines[-20:]) + "甲 乙\n"
    if name.startswith("weibo"):
        kinds = [".NAM", ".NOM"] * SENTENCES
        return conll(
            [(row[0], row[-1] + kind * (row[-1] != "O")) for row in rows]
            for rows, kind in zip(sample("chinese.conll"), kinds, strict=False)
        )
    sentences = sample(f"{split}.conll")
    if name == "conll2000":
        return conll([(r[0], "NN" + "P" * r[0].istitle(), r[-1]) for r in s] for s in sentences)
    return conll([(row[0], row[-1]) for row in rows] for rows in sentences)


def write_data(folder):
    files = {
        file.path: toy_corpus(name, split)
        for name, dataset in DATASETS.items()
        for split, file in dataset.files.items()
    }
    for name, source, gap in (("tweets", "train.conll", " "), ("weibo", "chinese.conll", "")):
        lines = [gap.join(row[0] for row in rows) + "\n" for rows in sample(source)]
        # The finest clusters exist only where there are more than 512 words.
        lines += [chr(ord("一") + number) + "\n" for number in range(600)]
        files[f"unlabelled/{name}.txt.gz"] = "".join(lines) * 3
    for relative, text in files.items():
        (folder / relative).parent.mkdir(parents=True, exist_ok=True)
        compress = gzip.compress if relative.endswith(".gz") else bytes
        (folder / relative).write_bytes(compress(text.encode()))


def write_bert(folder):
    """A random BERT whose word pieces are single characters."""
    characters = string.ascii_lowercase + string.digits
    characters += "".join(sorted({row[0] for rows in sample("chinese.conll") for row in rows}))
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters]
    pieces = list(dict.fromkeys(pieces + [f"##{letter}" for letter in string.ascii_lowercase]))
    tokenizer = BertWordPieceTokenizer({piece: index for index, piece in enumerate(pieces)})
    tokenizer.save(str(folder / "tokenizer.json"))

    tables = {"word": len(pieces), "position": 512, "token_type": 2}
    shapes = {f"embeddings.{name}_embeddings.weight": (n, WIDTH) for name, n in tables.items()}
    shapes |= {f"embeddings.LayerNorm.{part}": WIDTH for part in ("weight", "bias")}
    dense = ["attention.self.query", "attention.self.key", "attention.self.value"]
    dense += ["attention.output.dense", "intermediate.dense", "output.dense"]
    for layer in range(LAYERS):
        for name in [*dense, "attention.output.LayerNorm", "output.LayerNorm"]:
            shapes[f"encoder.layer.{layer}.{name}.weight"] = (WIDTH,) * (2 if name in dense else 1)
            shapes[f"encoder.layer.{layer}.{name}.bias"] = WIDTH
    random = np.random.default_rng(0)
    weights = {f"bert.{name}": random.random(shape, np.float32) for name, shape in shapes.items()}
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    config = {
        "model_type": "bert",
        "vocab_size": len(pieces),
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "num_hidden_layers": LAYERS,
        "num_attention_heads": 2,
        "max_position_embeddings": 512,
        "hidden_act": "gelu",
        "layer_norm_eps": 1e-12,
    }
    (folder / "config.json").write_text(json.dumps(config))


def write_hub_cache(folder):
    """That BERT, under each hf:NAME in the repository, laid out as huggingface_hub caches it."""
    sources = [
        path
        for top in ("benchmarks", "crfner", "features", "results")
        for path in (ROOT / top).rglob("*")
        if path.suffix in (".py", ".toml")
    ]
    text = "".join(path.read_text("utf-8") for path in sources)
    for name, pinned in set(re.findall(r"hf:([\w.-]+/[\w.-]+)(?:@([0-9a-f]{40}))?", text)):
        model, revision = folder / f"models--{name.replace('/', '--')}", pinned or "0" * 40
        (model / "refs").mkdir(parents=True, exist_ok=True)
        (model / "refs" / "main").write_text(revision)
        (model / "snapshots" / revision).mkdir(parents=True)
        write_bert(model / "snapshots" / revision)


@pytest.fixture(scope="session")
def toy_environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy")
    write_data(folder / "data")
    write_hub_cache(folder / "hub")
    (folder / "sitecustomize.py").write_text(SITECUSTOMIZE)
    return os.environ | {
        "PYTHONPATH": os.pathsep.join([str(folder), str(ROOT)]),
        "CRFNER_DATA": str(folder / "data"),
        "CRFNER_CACHE": str(folder / "cache"),
        "HF_HUB_CACHE": str(folder / "hub"),
        "HF_HUB_OFFLINE": "1",
    }
