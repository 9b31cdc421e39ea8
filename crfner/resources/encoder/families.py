"""Reading the lower layers of a BERT, DistilBERT, RoBERTa or XLM-R model, as float32."""

from typing import Any

import numpy as np

from crfner.errors import CrfnerError
from crfner.resources.encoder.network import Layer, Linear, Network, Norm
from crfner.resources.hub import ModelFiles
from crfner.resources.huggingface import Tensors

FAMILIES = ("bert", "distilbert", "roberta", "xlm-roberta")
_USUAL_LAYERS = 6
# The weights of a `Layer`, in the order of its fields: BERT's name, or else DistilBERT's.
_QUERY_KEY_VALUE = (
    "attention.(self.query|q_lin)",
    "attention.(self.key|k_lin)",
    "attention.(self.value|v_lin)",
)
_ATTENTION_OUT = "attention.(output.dense|out_lin)"
_ATTENTION_NORM = "(attention.output.LayerNorm|sa_layer_norm)"
_EXPAND = "(intermediate.dense|ffn.lin1)"
_CONTRACT = "(output.dense|ffn.lin2)"
_OUTPUT_NORM = "(output.LayerNorm|output_layer_norm)"


def checked_config(model: ModelFiles) -> dict[str, Any]:
    """The model's config.json, if it describes a network that we can run."""
    config = model.json("config.json")
    if not config:
        raise CrfnerError(f"hf:{model.name} has no config.json")
    if (family := config.get("model_type")) not in FAMILIES:
        raise CrfnerError(
            f"hf:{model.name} is a model of the family {family}; an encoder must be of the family "
            f"{', '.join(FAMILIES[:-1])} or {FAMILIES[-1]}"
        )
    usual = {
        "hidden_act": "gelu",
        "activation": "gelu",
        "position_embedding_type": "absolute",
        "is_decoder": False,
    }
    for key, value in usual.items():
        if config.get(key, value) != value:
            raise CrfnerError(f"hf:{model.name} has {key} = {config[key]}; only {value} can be run")
    return config


def _layer_count(name: str, config: dict[str, Any], asked: int | None) -> int:
    """Unless asked otherwise the lower half, but no fewer than six if there are so many."""
    total = config.get("num_hidden_layers") or config["n_layers"]
    if asked is not None and asked > total:
        raise CrfnerError(f"hf:{name} has {total} layers, so {asked} cannot be used")
    return asked or min(total, max(_USUAL_LAYERS, total // 2))


def _norm(tensors: Tensors, name: str) -> Norm:
    return Norm(tensors.find(f"{name}.(weight|gamma)"), tensors.find(f"{name}.(bias|beta)"))


def _layer(tensors: Tensors, prefix: str) -> Layer:
    def linear(*names: str) -> Linear:
        matrix = np.concatenate([tensors.find(f"{prefix}.{name}.weight") for name in names]).T
        bias = np.concatenate([tensors.find(f"{prefix}.{name}.bias") for name in names])
        return Linear(matrix, np.ones_like(bias), bias)

    return Layer(
        linear(*_QUERY_KEY_VALUE),
        linear(_ATTENTION_OUT),
        _norm(tensors, f"{prefix}.{_ATTENTION_NORM}"),
        linear(_EXPAND),
        linear(_CONTRACT),
        _norm(tensors, f"{prefix}.{_OUTPUT_NORM}"),
    )


def read_network(model: ModelFiles, config: dict[str, Any], layers: int | None) -> Network:
    count, family = _layer_count(model.name, config, layers), config["model_type"]
    tensors = Tensors(model)
    table = tensors.find("word_embeddings.weight")
    positions = tensors.find("position_embeddings.weight")
    if family.endswith("roberta"):  # these count places from after the number of the padding piece
        positions = positions[config.get("pad_token_id", 1) + 1 :]
    if family != "distilbert":
        positions = positions + tensors.find("token_type_embeddings.weight")[0]
    return Network(
        table,
        np.ones(len(table), np.float32),
        positions,
        _norm(tensors, "embeddings.LayerNorm"),
        [_layer(tensors, f"layer.{number}") for number in range(count)],
        config.get("num_attention_heads") or config["n_heads"],
        config.get("layer_norm_eps", 1e-12),
    )
