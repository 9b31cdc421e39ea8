"""The input embedding table of a Hugging Face model, read without torch or transformers."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from crfner.errors import CrfnerError, error_at
from crfner.resources.pieces import CONTINUATION, Pieces, bytes_as_piece
from crfner.resources.vectors import Vectors

_TABLE_NAME = re.compile(
    r"(?:^|\.)(?:word_embeddings?|tok_embeddings|embed_tokens|embed_in|wte|shared)\.weight$"
    r"|^(?:embeddings|embedding\.weight)$"  # static models such as model2vec's
)
_NEVER_MERGED = -1e9


def _model_file(model: str, name: str) -> Path | None:
    """A file of a local folder or a hub repository; None if the model has no such file."""
    if Path(model).is_dir():
        path = Path(model) / name
        return path if path.is_file() else None
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    try:
        return Path(hf_hub_download(model, name))
    except Exception as error:  # the classes differ with the HTTP library the hub client uses
        if isinstance(error, EntryNotFoundError) and not isinstance(error, LocalEntryNotFoundError):
            return None
        reason = str(error).partition("\n")[0]
        raise CrfnerError(
            f"hf:{model} is not a folder, and could not be downloaded ({reason}). Check the name "
            "and the network, or give hf:FOLDER with its model.safetensors and tokenizer.json"
        ) from error


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _table(model: str) -> np.ndarray:
    from safetensors import safe_open

    path = _model_file(model, "model.safetensors")
    if path is None and (index := _model_file(model, "model.safetensors.index.json")):
        shards = [s for name, s in _json(index)["weight_map"].items() if _TABLE_NAME.search(name)]
        path = _model_file(model, Path(shards[0]).name) if shards else None
    if path is None:
        raise CrfnerError(f"hf:{model} has no model.safetensors; pickled weights are not read")
    with safe_open(path, "np") as tensors:
        name = next(filter(_TABLE_NAME.search, tensors.keys()), None)
        if name is None:
            raise error_at(path, None, "has no input embedding table; choose a text model")
        if tensors.get_slice(name).get_dtype() != "BF16":
            return tensors.get_tensor(name).astype(np.float32)
    # NumPy has no bfloat16, which is the upper half of a float32.
    with open(path, "rb") as stream:
        entry = json.loads(stream.read(int.from_bytes(stream.read(8), "little")))[name]
        start, end = entry["data_offsets"]
        halves = np.fromfile(stream, "<u2", (end - start) // 2, offset=start)
    return (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])


def _tokenizer(model: str) -> dict[str, Any]:
    """The model's tokenizer.json, or its equivalent for an older BERT that has none."""
    if path := _model_file(model, "tokenizer.json"):
        return _json(path)
    listing = _model_file(model, "vocab.txt")
    if listing is None:
        raise CrfnerError(f"hf:{model} has neither tokenizer.json nor vocab.txt")
    settings = _model_file(model, "tokenizer_config.json")
    pieces = listing.read_text("utf-8").removesuffix("\n").split("\n")
    return {
        "normalizer": {"lowercase": not settings or _json(settings).get("do_lower_case", True)},
        "model": {"vocab": {piece: row for row, piece in enumerate(pieces)}},
    }


def _byte_level_decoder() -> Callable[[str], str]:
    """GPT-2 writes visible Latin-1 bytes as themselves, and the others as U+0100 onwards."""
    hidden = [*range(33), *range(127, 161), 173]
    bytes_of = {256 + index: byte for index, byte in enumerate(hidden)}
    return lambda piece: bytes_as_piece(piece.translate(bytes_of).encode("latin-1", "replace"))


def _vocabulary(tokenizer: dict[str, Any]) -> tuple[list[str], list[int], Pieces]:
    """Pieces in our form and their rows in the table, without special and unused tokens."""
    model = tokenizer["model"]
    normaliser = json.dumps(tokenizer.get("normalizer"))
    lower_case = '"lowercase": true' in normaliser or '"Lowercase"' in normaliser
    scores: dict[str, float] = {}
    if isinstance(model["vocab"], list):
        scheme, scores = "unigram", dict(model["vocab"])
        rows = {piece: row for row, (piece, _) in enumerate(model["vocab"])}
    elif "merges" in model:
        if model.get("end_of_word_suffix"):
            raise ValueError("BPE with an end-of-word suffix is not supported")
        scheme = "byte-bpe" if "ByteLevel" in json.dumps(tokenizer["pre_tokenizer"]) else "bpe"
        rows = model["vocab"]
        for rank, merge in enumerate(model["merges"]):  # either "a b" or ["a", "b"]
            scores.setdefault("".join(merge).replace(" ", ""), -rank)
    else:
        scheme, rows = "wordpiece", model["vocab"]

    special = {token["content"] for token in tokenizer.get("added_tokens", []) if token["special"]}
    reserved = re.compile(r"\[(?:unused\d+|PAD|UNK|CLS|SEP|MASK)\]|<0x[0-9A-F]{2}>")
    kept = [p for p in sorted(rows, key=rows.__getitem__) if p not in special]
    kept = [piece for piece in kept if not reserved.fullmatch(piece)]
    if scheme == "wordpiece":
        words = [re.sub("^##(?=.)", CONTINUATION, piece) for piece in kept]
        return words, [rows[piece] for piece in kept], Pieces(scheme, lower_case)
    decode = _byte_level_decoder() if scheme == "byte-bpe" else lambda p: p.replace("▁", " ")
    words = [text[1:] if text[:1] == " " else CONTINUATION + text for text in map(decode, kept)]
    ranked = np.array([scores.get(piece, _NEVER_MERGED) for piece in kept], np.float32)
    return words, [rows[piece] for piece in kept], Pieces(scheme, lower_case, ranked)


def read_input_embeddings(model: str) -> Vectors:
    """`model` is a hub name, or a folder as `save_pretrained` writes it."""
    from safetensors import SafetensorError

    try:
        words, rows, pieces = _vocabulary(_tokenizer(model))
        matrix = _table(model)[rows]
        if not np.isfinite(matrix).all():
            raise ValueError("the table holds numbers that are not finite")
        return Vectors(words, matrix, pieces)
    except CrfnerError:
        raise
    except (AttributeError, LookupError, SafetensorError, TypeError, ValueError) as error:
        raise CrfnerError(
            f"hf:{model} has a damaged or unsupported tokenizer or table ({error}); "
            "download it again or choose another model"
        ) from error
