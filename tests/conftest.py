import json
import os
import re
import string
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import settings
from safetensors.numpy import save_file
from tokenizers import BertWordPieceTokenizer

import crfner
from crfner.commands import main
from crfner.corpus.tokenizer import Tokenizer
from crfner.datasets import SAMPLE_FOLDER, load_dataset
from crfner.model.tagger import Tagger
from crfner.model.tasks import EntityTask
from crfner.scoring.seen import Seen

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("CRFNER_DATA") or ROOT.parent / "shared" / "data").resolve()
WIDTH, LAYERS = 8, 12  # of the toy BERT


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """Python 3.14 has no gensim. There, a test that is stopped by its absence is skipped."""
    report = yield
    if call.excinfo and "needs gensim" in str(call.excinfo.value) and not find_spec("gensim"):
        report.outcome, report.longrepr = "skipped", (str(item.path), 0, "needs gensim")
    return report


@pytest.fixture(scope="session")
def data():
    """The folder of public corpora."""
    if not (DATA / "harvey").is_dir():
        pytest.skip("needs the public corpora: point CRFNER_DATA at them")
    return DATA


@pytest.fixture(scope="session")
def cli():
    """Run the command in this process; unless `fails`, it must succeed. A crash always fails."""

    def run(*arguments, stdin=None, fails=False):
        result = CliRunner().invoke(
            main, [str(argument) for argument in arguments], input=stdin, catch_exceptions=False
        )
        assert (result.exit_code != 0) == fails, result.output
        return result

    return run


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test reads or fills the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CRFNER_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def sample():
    """The bundled corpora, by split."""
    return load_dataset("sample")


@pytest.fixture(scope="session")
def tagger(sample):
    return crfner.train(sample["train"], sample["dev"], settings={"epochs": 10})


@pytest.fixture(scope="session")
def tagger_file(tagger, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.crfner"
    tagger.save(path)
    return path


@pytest.fixture(scope="session")
def weighted():
    """Make a tagger of a feature space and any weights, which have 4n + 1 labels."""

    def make(space, weights):
        labels = weights.layout.labels
        task = EntityTask(tuple(f"T{number}" for number in range(labels // 4)))
        transitions = np.zeros((labels, labels), np.float32)
        return Tagger(task, space, weights, transitions, 0.0, Tokenizer.new(), Seen.of(()), {})

    return make


def write_bert(folder, words=()):
    """A random BERT whose word pieces are single characters, and those words."""
    chinese = crfner.read(SAMPLE_FOLDER / "chinese.conll")
    characters = string.ascii_lowercase + string.digits
    characters += "".join(sorted({token for s in chinese for token in s.tokens}))
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters, *words]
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


@pytest.fixture(scope="session")
def toy_hub(tmp_path_factory):
    """That BERT, under each hf:NAME in the repository, laid out as huggingface_hub caches it."""
    folder = tmp_path_factory.mktemp("hub")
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
        write_bert(model / "snapshots" / revision, ["我们", "北京", "上海"] * ("xlm" in name))
    return folder
