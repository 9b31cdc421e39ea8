"""Tiny encoders of each family, with random weights and vocabularies trained on the sample."""

from functools import cache

import pytest
import tokenizers

from crfner.datasets import SAMPLE_FOLDER

MARKS = ["<s>", "<pad>", "</s>", "<unk>"]


def _tokenizer(family):
    text = (SAMPLE_FOLDER / "train.conll").read_text("utf-8").split()
    if family.endswith("roberta"):
        by_byte = family == "roberta"
        kind = "ByteLevelBPETokenizer" if by_byte else "SentencePieceUnigramTokenizer"
        options = {"special_tokens": MARKS} | ({} if by_byte else {"unk_token": "<unk>"})
        tokenizer = getattr(tokenizers, kind)()
    else:
        tokenizer, options = tokenizers.BertWordPieceTokenizer(lowercase=False), {}
    tokenizer.train_from_iterator([" ".join(text)], vocab_size=400, show_progress=False, **options)
    return tokenizer


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """family -> (its folder, transformers' model). Inputs may have up to 40 pieces."""
    pytest.importorskip("onnxruntime")
    transformers, torch = pytest.importorskip("transformers"), pytest.importorskip("torch")

    @cache
    def make(family):
        folder, tokenizer = tmp_path_factory.mktemp(family), _tokenizer(family)
        tokenizer.save(str(folder / "tokenizer.json"))
        config = transformers.AutoConfig.for_model(
            family,
            vocab_size=tokenizer.get_vocab_size(),
            hidden_size=64,
            num_hidden_layers=3,
            num_attention_heads=4,
            max_position_embeddings=42 if family.endswith("roberta") else 40,
            **{"hidden_dim" if family == "distilbert" else "intermediate_size": 128},
        )
        torch.manual_seed(0)
        model = transformers.AutoModelForTokenClassification.from_config(config).eval()
        with torch.no_grad():  # as initialised, biases are zero and attention hardly matters
            for weights in model.parameters():
                weights += 0.12 * torch.randn_like(weights)
        model.save_pretrained(folder)
        return folder, model

    return make
