"""The input embedding table of a Hugging Face model, read without torch or transformers."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from crfner.errors import CrfnerError, error_at
from crfner.resources.pieces import CONTINUATION, HIDDEN_BYTES, Pieces
from crfner.resources.vectors import PieceRows, Vectors

_TABLE_NAME = re.compile(
    r"(?:^|\.)(?:word_embeddings?|tok_embeddings|embed_tokens|embed_in|wte|shared)\.weight$"
    r"|^(?:embeddings|embedding\.weight)$"  # static models such as model2vec's
)
_RESERVED = re.compile(r"\[(?:unused\d+|PAD|UNK|CLS|SEP|MASK)\]|<0x[0-9A-F]{2}>")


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


def _pieces(model: str) -> Pieces:
    """From the model's tokenizer.json, or the vocab.txt of an older BERT that has none."""
    from tokenizers import BertWordPieceTokenizer

    if path := _model_file(model, "tokenizer.json"):
        return Pieces(path.read_text("utf-8"))
    listing = _model_file(model, "vocab.txt")
    if listing is None:
        raise CrfnerError(f"hf:{model} has neither tokenizer.json nor vocab.txt")
    settings = _model_file(model, "tokenizer_config.json")
    lower_case = not settings or _json(settings).get("do_lower_case", True)
    return Pieces(BertWordPieceTokenizer(str(listing), lowercase=lower_case).to_str())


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


def read_input_embeddings(model: str) -> Vectors:
    """`model` is a hub name, or a folder as `save_pretrained` writes it."""
    from safetensors import SafetensorError

    try:
        pieces = _pieces(model)
        words = _as_words(pieces)
        matrix = _table(model)[list(words)]
        rows = np.full(pieces.tokenizer.get_vocab_size(), -1, np.int32)
        rows[list(words)] = range(len(words))
        if not np.isfinite(matrix).all():
            raise ValueError("the table holds numbers that are not finite")
        return Vectors(list(words.values()), matrix, PieceRows(pieces, rows))
    except CrfnerError:
        raise
    except (AttributeError, LookupError, SafetensorError, TypeError, ValueError) as error:
        raise CrfnerError(
            f"hf:{model} has a damaged or unsupported tokenizer or table ({error}); "
            "download it again or choose another model"
        ) from error
