"""A Hugging Face model's weights and tokenizer, read without torch or transformers."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from crfner.errors import CrfnerError
from crfner.lazy import lazy_pattern
from crfner.resources.hub import ModelFiles
from crfner.resources.pieces import CONTINUATION, HIDDEN_BYTES, Pieces
from crfner.resources.vectors import PieceRows, Vectors

_TABLE_NAME = (
    "(word_embeddings?|tok_embeddings|embed_tokens|embed_in|wte|shared).weight"
    "|^embeddings|^embedding.weight"  # static models such as model2vec's
)
_RESERVED = lazy_pattern(r"\[(?:unused\d+|PAD|UNK|CLS|SEP|MASK)\]|<0x[0-9A-F]{2}>")


@contextmanager
def reading(model: ModelFiles) -> Iterator[None]:
    """Whatever a malformed file makes the block raise becomes one error that names the model."""
    from safetensors import SafetensorError

    try:
        yield
    except CrfnerError:
        raise
    except (AttributeError, LookupError, SafetensorError, TypeError, ValueError) as error:
        raise CrfnerError(
            f"hf:{model.name} has damaged or unsupported files ({error}); "
            "download it again or choose another model"
        ) from error


def _tensor(path: Path, name: str) -> np.ndarray:
    from safetensors import safe_open

    with safe_open(path, "np") as tensors:
        if tensors.get_slice(name).get_dtype() != "BF16":
            return tensors.get_tensor(name).astype(np.float32, copy=False)
    # NumPy has no bfloat16, which is the upper half of a float32.
    with open(path, "rb") as stream:
        entry = json.loads(stream.read(int.from_bytes(stream.read(8), "little")))[name]
        start, end = entry["data_offsets"]
        halves = np.fromfile(stream, "<u2", (end - start) // 2, offset=start)
    return (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])


class Tensors:
    """A model's weights. Of a sharded model, only the shards that are read are downloaded."""

    def __init__(self, model: ModelFiles) -> None:
        from safetensors import safe_open

        self._model = model
        if path := model.file("model.safetensors"):
            with safe_open(path, "np") as tensors:
                self._shards = dict.fromkeys(tensors.keys(), path.name)
        elif index := model.json("model.safetensors.index.json"):
            self._shards = {name: Path(shard).name for name, shard in index["weight_map"].items()}
        else:
            raise CrfnerError(f"hf:{model.name} has no model.safetensors; pickles are not read")

    def find(self, ending: str) -> np.ndarray:
        """The first whose name, after any prefix such as "bert.", matches this pattern."""
        name = next(filter(re.compile(rf"(?:^|\.)(?:{ending})$").search, self._shards), None)
        path = name and self._model.file(self._shards[name])
        if not name or not path:
            raise ValueError(f"it lacks the weights {ending}")
        tensor = _tensor(path, name)
        if not np.isfinite(tensor).all():
            raise ValueError(f"{name} holds numbers that are not finite")
        return tensor


def _as_configured(definition: str, config: dict[str, Any]) -> str:
    """In transformers, a BERT's tokenizer_config.json prevails over its tokenizer.json."""
    parts = json.loads(definition)
    steps = parts.get("normalizer") or {}
    is_generic = config.get("tokenizer_class") in ("PreTrainedTokenizerFast", "TokenizersBackend")
    if not config or is_generic or steps.get("type") != "BertNormalizer":
        return definition
    configured = steps | {
        "lowercase": config.get("do_lower_case", True),
        "strip_accents": config.get("strip_accents"),
        "handle_chinese_chars": config.get("tokenize_chinese_chars", True),
    }
    return definition if configured == steps else json.dumps(parts | {"normalizer": configured})


def read_pieces(model: ModelFiles) -> Pieces:
    """From tokenizer.json, or from the lists that an older BERT or RoBERTa has in its place."""
    from tokenizers import BertWordPieceTokenizer, ByteLevelBPETokenizer

    config = model.json("tokenizer_config.json")
    if path := model.file("tokenizer.json"):
        return Pieces(_as_configured(path.read_text("utf-8"), config))
    if path := model.file("vocab.txt"):
        return Pieces(_as_configured(BertWordPieceTokenizer(str(path)).to_str(), config))
    if (numbers := model.json("vocab.json")) and (path := model.file("merges.txt")):
        lines = path.read_text("utf-8").splitlines()
        merges = [tuple(line.split()) for line in lines if line and not line.startswith("#version")]
        return Pieces(ByteLevelBPETokenizer(numbers, merges).to_str())
    raise CrfnerError(f"hf:{model.name} has neither tokenizer.json nor vocab.txt")


def _as_words(pieces: Pieces) -> dict[int, str]:
    """Each piece as a table of vectors lists it, by number, without special and unused ones."""
    tokenizer, words = pieces.tokenizer, {}
    if getattr(tokenizer.model, "end_of_word_suffix", None):
        raise ValueError("BPE with an end-of-word suffix is not supported")
    special = {n for n, token in tokenizer.get_added_tokens_decoder().items() if token.special}
    prefix = getattr(tokenizer.model, "continuing_subword_prefix", None)
    bytes_of = {character: byte for byte, character in HIDDEN_BYTES.items()}
    for piece, number in tokenizer.get_vocab(with_added_tokens=False).items():
        if number in special or _RESERVED.fullmatch(piece):
            continue
        if prefix:
            words[number] = re.sub(f"^{re.escape(prefix)}(?=.)", CONTINUATION, piece)
            continue
        text = piece.replace("▁", " ")
        if pieces.by_byte:  # a piece may hold only part of a character
            content = piece.translate(bytes_of).encode("latin-1", "replace")
            text = content.decode("utf-8", "backslashreplace")
        words[number] = text[1:] if text[:1] == " " else CONTINUATION + text
    return dict(sorted(words.items()))


def read_input_embeddings(model: ModelFiles) -> Vectors:
    model.file("config.json")  # so that the downloaded model can serve as an encoder offline too
    with reading(model):
        pieces = read_pieces(model)
        words = _as_words(pieces)
        matrix = Tensors(model).find(_TABLE_NAME)[list(words)]
        rows = np.full(pieces.tokenizer.get_vocab_size(), -1, np.int32)
        rows[list(words)] = range(len(words))
        return Vectors(list(words.values()), matrix, PieceRows(pieces, rows))
