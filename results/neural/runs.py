"""The systems that results/neural compares, and how each is trained and run.

Everything goes under one folder of runs. Neural predictions are kept there with their measured
speed, so only the CRFs are trained again when the tables are remade.
"""

import dataclasses
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import torch

from crfner.corpus.datasets import dataset_files, prepared_file
from crfner.corpus.reading import Corpus
from crfner.corpus.sentence import Span
from crfner.experiments.systems import System, open_system
from crfner.files import write_text
from crfner.neural.hardware import describe_hardware, one_thread
from crfner.neural.recipes import RECORD

CRF = "CRF (crfner baseline)"
CRF_SEEDS = 3
MINILM = "transformer --model sentence-transformers/all-MiniLM-L6-v2 --learning-rate 3e-4"
# Each file of vectors in the runs folder, and the unlabelled text that it is trained on.
VECTORS = {
    "tweets.emb": "unlabelled/tweets.txt.gz",
    "weibo-chars.emb": "unlabelled/weibo.txt.gz",
}


class Row(NamedTuple):
    name: str
    folder: str
    arguments: str
    epochs: int
    vectors: str
    """One of VECTORS, or what stands in for vectors."""


ROWS = {
    "harvey": [
        Row("BiLSTM-CNN-CRF", "bilstm", "bilstm", 20, "tweets.emb"),
        Row(
            "BiLSTM-CNN-CRF, commonness",
            "bilstm-commonness",
            "bilstm --curriculum commonness",
            20,
            "tweets.emb",
        ),
        Row("MiniLM-L6", "minilm", MINILM, 4, "its own"),
        Row(
            "MiniLM-L6, anti-commonness",
            "minilm-anti-commonness",
            f"{MINILM} --curriculum commonness --anti",
            4,
            "its own",
        ),
        Row("bert-base-uncased", "bert", "transformer", 2, "its own"),
    ],
    "weibo": [
        Row("LSTM, NER loss only", "joint-ner-only", "joint --lambda 0", 12, "weibo-chars.emb"),
        Row("LSTM, joint with segmentation", "joint", "joint --lambda 0.7", 12, "weibo-chars.emb"),
    ],
}


def crfner(*arguments: object) -> float:
    """Run the command on one thread, and return the CPU seconds it took."""
    threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    command = [sys.executable, "-m", "crfner", *map(str, arguments)]
    before = os.times()
    subprocess.run(command, check=True, env=os.environ | threads, stdout=subprocess.DEVNULL)
    after = os.times()
    spent = after.children_user + after.children_system
    return spent - before.children_user - before.children_system


def _vectors(runs: Path, name: str) -> Path:
    if not (runs / name).exists():
        relative = VECTORS[name]
        text = prepared_file(relative)
        if text is None:
            sys.exit(f"{name} is trained on {relative}, which is not under $CRFNER_DATA")
        tweet_model = runs / "crf-harvey" / "seed-0" / "model.crfner"  # for its tokenizer
        options = ["--model", tweet_model] if name == "tweets.emb" else ["--characters"]
        crfner("embed", text, "-o", runs / name, *options)
    return runs / name


def train(row: Row, dataset: str, runs: Path, seeds: int) -> None:
    """An interrupted run resumes, and a finished one is left as it is."""
    files, arguments = dataset_files(dataset), row.arguments.split()
    if row.vectors in VECTORS:
        arguments += ["--embedding", str(_vectors(runs, row.vectors))]
    if arguments[0] == "joint":
        arguments += ["--segmented", str(dataset_files("pku")["train"])]
    arguments += ["--epochs", str(row.epochs), "--seeds", str(seeds)]
    crfner("neural", *arguments, files["train"], "--dev", files["dev"], "-o", runs / row.folder)


def _recall(path: Path) -> System | None:
    if not path.exists():
        return None
    stored = json.loads(path.read_text(encoding="utf-8"))
    stored["predictions"] = [
        [tuple(Span(*span) for span in spans) for spans in prediction]
        for prediction in stored["predictions"]
    ]
    return System(**stored)


def _predict(name: str, source: str, test: Corpus, cache: Path) -> System:
    system = dataclasses.replace(open_system(source, test, device="cpu")(), name=name)
    write_text(cache, json.dumps(vars(system)))
    return system


def neural_system(row: Row, dataset: str, test: Corpus, runs: Path, seeds: int) -> System:
    cache = runs / f"{row.folder}.json"
    system = _recall(cache)
    if system is None or len(system.predictions) < seeds:
        train(row, dataset, runs, seeds)
    records = (runs / row.folder).glob(f"seed-*/{RECORD}")
    if system is None or any(path.stat().st_mtime > cache.stat().st_mtime for path in records):
        system = _predict(row.name, str(runs / row.folder), test, cache)
    vectors = system.training["vectors"] or row.vectors
    return dataclasses.replace(system, training={**system.training, "vectors": vectors})


def hub_system(name: str, test: Corpus, runs: Path) -> System:
    cache = runs / f"{name.replace('/', '--')}.json"
    return _recall(cache) or _predict(name, f"hf:{name}", test, cache)


def crf_system(dataset: str, test: Corpus, runs: Path) -> System:
    """Costs are medians over the seeds, so building a cached resource once is not counted."""
    seconds, systems = [], []
    for seed in range(CRF_SEEDS):
        folder = runs / f"crf-{dataset}" / f"seed-{seed}"
        seconds.append(crfner("baseline", dataset, "-o", folder, "--seed", seed, "--jobs", 1))
        systems.append(open_system(str(folder), test)())
    with one_thread():
        hardware = describe_hardware(torch.device("cpu")).removesuffix(", 1 thread")
    return System(
        CRF,
        [system.predictions[0] for system in systems],
        statistics.median(system.tokens_per_second for system in systems),
        statistics.median_low(system.size_bytes for system in systems),
        {"cpu_seconds": statistics.median(seconds), "hardware": hardware},
    )
