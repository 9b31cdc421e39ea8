"""Hugging Face token classifiers: running any of them on a corpus's tokens, and fine-tuning."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from crfner.corpus.schemes import spans_from_tags, tags_from_spans
from crfner.corpus.sentence import Sentence, Span
from crfner.errors import CrfnerError
from crfner.files import StrPath, make_folder
from crfner.neural.hardware import choose_device
from crfner.neural.loop import Learner, NeuralTagger, bucketed
from crfner.neural.pieces import Aligner, Window
from crfner.neural.recipes import TransformerRecipe

_PIECES_PER_BATCH = 1024
_WARM_UP = 0.1


@contextmanager
def _quietly() -> Iterator[None]:
    """Hold back the library's loading reports and bars; what matters in them is checked here."""
    logging = transformers.utils.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def _from_pretrained(name: str, **options: Any) -> tuple[Any, Any, set[str]]:
    """The model, its tokenizer, and the weights that the checkpoint lacked."""
    try:
        with _quietly():
            network, report = transformers.AutoModelForTokenClassification.from_pretrained(
                name,
                output_loading_info=True,
                trust_remote_code=False,
                dtype=torch.float32,
                **options,
            )
            # Byte-level tokenizers take a token without a space before it for the tail of a word.
            tokenizer = transformers.AutoTokenizer.from_pretrained(
                name, add_prefix_space=True, trust_remote_code=False
            )
    except Exception as error:  # the hub, safetensors and tokenizers each raise their own kinds
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise CrfnerError(
            f"{name}: cannot be loaded as a Hugging Face model; check the name or folder ({reason})"
        ) from error
    if not tokenizer.is_fast:
        raise CrfnerError(f"{name}: its tokenizer cannot say which word a piece came from")
    return network, tokenizer, set(report["missing_keys"])


class TransformerTagger(NeuralTagger):
    """Tags each token as the model tags its first word piece."""

    def __init__(self, network: Any, tokenizer: Any, device: torch.device) -> None:
        self.network = network.to(device)
        self.device = device
        self.tokenizer = tokenizer
        self.labels = [network.config.id2label[i] for i in range(network.config.num_labels)]
        positions = getattr(network.config, "max_position_embeddings", 0)
        # Where the tokenizer states no limit, allow for RoBERTa's two reserved positions.
        limit = tokenizer.model_max_length
        if positions <= 0:
            limit = min(limit, 512)
        elif limit > positions:
            limit = positions - 2
        self.aligner = Aligner(tokenizer, limit)

    def scores(self, windows: Sequence[Window]) -> torch.Tensor:
        """Shape (tokens, labels): the scores of the tokens that `windows` answer for, in order."""
        shape = len(windows), max(len(window.ids) for window in windows)
        ids = np.full(shape, self.tokenizer.pad_token_id or 0, np.int64)
        mask, heads = np.zeros(shape, np.int64), np.zeros(shape, bool)
        for row, window in enumerate(windows):
            ids[row, : len(window.ids)] = window.ids
            mask[row, : len(window.ids)] = 1
            heads[row, window.positions] = True
        logits = self.network(
            input_ids=torch.from_numpy(ids).to(self.device),
            attention_mask=torch.from_numpy(mask).to(self.device),
        ).logits
        return logits[torch.from_numpy(heads).to(self.device)]

    def tag(self, sentences: Sequence[Sentence]) -> list[list[str]]:
        """The model's own label for each token."""
        tags = [["O"] * len(sentence.tokens) for sentence in sentences]
        queue = [
            (row, window)
            for row, windows in enumerate(self.aligner.windows(sentences))
            for window in windows
        ]
        queue.sort(key=lambda item: len(item[1].ids))
        self.network.eval()
        with torch.inference_mode():
            while queue:
                size = max(1, _PIECES_PER_BATCH // len(queue[-1][1].ids))
                batch = queue[-size:]
                del queue[-size:]
                best = iter(self.scores([window for _, window in batch]).argmax(1).tolist())
                for row, window in batch:
                    for token in window.tokens:
                        tags[row][token] = self.labels[next(best)]
        return tags

    def find_spans(self, sentences: Sequence[Sentence]) -> list[tuple[Span, ...]]:
        return [spans_from_tags(tags) for tags in self.tag(sentences)]

    def save(self, folder: StrPath) -> None:
        """Write Hugging Face's format, replacing each file only once it is whole."""
        folder = make_folder(folder)
        with tempfile.TemporaryDirectory(prefix=".partial", dir=folder) as scratch, _quietly():
            self.network.save_pretrained(scratch)
            self.tokenizer.save_pretrained(scratch)
            for path in Path(scratch).iterdir():
                os.replace(path, folder / path.name)


def load_transformer(name: StrPath, device: str = "auto") -> TransformerTagger:
    """A token-classification model from a folder, or from the Hugging Face hub by name."""
    target = choose_device(device)
    network, tokenizer, missing = _from_pretrained(os.fspath(name))
    if missing:
        raise CrfnerError(
            f"{name}: is not trained for token classification (it lacks {min(missing)}); "
            "fine-tune it with `crfner neural transformer`"
        )
    return TransformerTagger(network, tokenizer, target)


class TransformerLearner(Learner):
    """AdamW with linear warm-up and decay, and gradients clipped to 1, as in BERT's own code."""

    tagger: TransformerTagger

    def __init__(
        self, recipe: TransformerRecipe, train: Sequence[Sentence], device: torch.device
    ) -> None:
        types = sorted({span.type for sentence in train for span in sentence.spans})
        labels = ["O", *(f"{prefix}-{name}" for name in types for prefix in "BI")]
        index = {label: number for number, label in enumerate(labels)}
        self.network, tokenizer, _ = _from_pretrained(
            recipe.model,
            id2label=dict(enumerate(labels)),
            label2id=index,
            ignore_mismatched_sizes=True,
        )
        self.recipe = recipe
        self.tagger = TransformerTagger(self.network, tokenizer, device)
        self.windows = self.tagger.aligner.windows(train)
        self.lengths = np.array([len(own[0].ids) if own else 0 for own in self.windows])
        self.gold = [[index[tag] for tag in tags_from_spans(s.spans, len(s.tokens))] for s in train]
        weights = list(self.network.parameters())
        groups = [
            {"params": [w for w in weights if w.dim() > 1], "weight_decay": 0.01},
            {"params": [w for w in weights if w.dim() <= 1], "weight_decay": 0.0},
        ]
        self.optimizer = torch.optim.AdamW(groups, recipe.learning_rate, fused=True)

    def batches(self, indices: np.ndarray, epoch: int, random: np.random.Generator) -> list[Any]:
        indices = indices[self.lengths[indices] > 0]
        return bucketed(indices, self.lengths, self.recipe.batch_size, random)

    def loss(self, batch: np.ndarray) -> torch.Tensor:
        scores = self.tagger.scores([window for row in batch for window in self.windows[row]])
        gold = torch.tensor([label for row in batch for label in self.gold[row]])
        return torch.nn.functional.cross_entropy(scores, gold.to(scores.device))

    def rate(self, epoch: int, share_done: float) -> float:
        factor = min(share_done / _WARM_UP, (1 - share_done) / (1 - _WARM_UP))
        return self.recipe.learning_rate * factor

    def update(self) -> None:
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        self.optimizer.step()
