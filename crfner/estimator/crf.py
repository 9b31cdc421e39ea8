"""A scikit-learn estimator that stands in for `sklearn_crfsuite.CRF`."""

import os
import sys
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from crfner.corpus.schemes import spans_from_tags
from crfner.crfsuite.model_file import crfsuite_size, read_crfsuite, write_crfsuite
from crfner.errors import CrfnerError
from crfner.estimator.feature_dicts import aligned_rows
from crfner.estimator.fitted import Fitted, ModelFile
from crfner.estimator.options import checked_algorithm, checked_options
from crfner.estimator.predictor import Fixed, FixedLabels
from crfner.estimator.training import Examples, fit_native, fit_with_crfsuite
from crfner.files import StrPath, check_writable
from crfner.scoring.counts import count_spans

Sentences = Iterable[Any]


def _array_of(rows: list[Any]) -> np.ndarray:
    """One dimension, even when the sentences happen to be of one length."""
    return np.fromiter(rows, object, len(rows))


@dataclass(repr=False, eq=False)  # BaseEstimator prints it, and it must stay hashable
class CRF(BaseEstimator):
    """A linear-chain CRF over feature dicts, with the arguments of `sklearn_crfsuite.CRF`.

    X is a list of sentences, each a list with one dict (or list of strings) for every token; y has
    a list of labels for each sentence. An argument left as None takes CRFsuite's default.

    Parameters
    ----------
    algorithm : "lbfgs" (the default) runs on crfner's core. "l2sgd", "ap", "pa" and "arow", and
        any `trainer_cls`, are handed to python-crfsuite, with the arguments that belong to them.
    c1, c2 : the loss is the summed negative log-likelihood + c1 |w|_1 + c2 |w|^2 (0 and 1).
    min_freq : leave out a weight whose feature's values sum to less than this (0).
    all_possible_states, all_possible_transitions : give weights to pairs never seen together.
    max_iterations, epsilon, period, delta : stop after so many iterations (no limit), when
        |gradient| / max(1, |w|) < epsilon (1e-5), or when the loss has fallen by less than a
        share of delta (1e-5) in `period` (10) iterations.
    model_filename : a CRFsuite model that `fit` writes, and that is read if there was no `fit`.
    warm_start : start `fit` from the present weights.
    n_jobs : threads for training (1; -1 for all cores). The model does not depend on it.
    """

    algorithm: str | None = None
    min_freq: float | None = None
    all_possible_states: bool | None = None
    all_possible_transitions: bool | None = None
    c1: float | None = None
    c2: float | None = None
    max_iterations: int | None = None
    num_memories: int | None = None
    epsilon: float | None = None
    period: int | None = None
    delta: float | None = None
    linesearch: str | None = None
    max_linesearch: int | None = None
    calibration_eta: float | None = None
    calibration_rate: float | None = None
    calibration_samples: int | None = None
    calibration_candidates: int | None = None
    calibration_max_trials: int | None = None
    pa_type: int | None = None
    c: float | None = None
    error_sensitive: bool | None = None
    averaging: bool | None = None
    variance: float | None = None
    gamma: float | None = None
    verbose: bool = False
    model_filename: StrPath | None = None
    keep_tempfiles: bool = False
    trainer_cls: type | None = None
    _: KW_ONLY
    warm_start: bool = False
    n_jobs: int | None = None

    _fitted: Fitted | None = field(default=None, init=False)
    training_log_: Any = field(default=None, init=False)

    def fit(
        self,
        X: Sentences,
        y: Sentences,
        X_dev: Sentences | None = None,
        y_dev: Sentences | None = None,
        *,
        sample_weight: Any = None,
    ) -> Self:
        """Train. Scores on the dev data go in `training_log_` after each iteration.

        `sample_weight` has a number for each sentence; 2 is like giving that sentence twice.
        """
        if (X_dev is None) != (y_dev is None):
            raise CrfnerError("Pass both X_dev and y_dev to use the holdout data")
        return self._train(X, y, X_dev, y_dev, sample_weight, partial=False)

    def partial_fit(self, X: Sentences, y: Sentences, *, sample_weight: Any = None) -> Self:
        """Learn from more sentences, which may bring new features and labels.

        c1 and c2 penalise the change in the weights, so those that the new sentences say nothing
        about stay as they are. A weight that much earlier data supports is harder to move.
        """
        return self._train(X, y, None, None, sample_weight, partial=True)

    def _train(self, X: Any, y: Any, X_dev: Any, y_dev: Any, weights: Any, partial: bool) -> Self:
        algorithm = checked_algorithm(self.algorithm)
        options = checked_options(vars(self), algorithm)
        native = algorithm == "lbfgs" and self.trainer_cls is None
        if not native and (partial or self.warm_start or weights is not None):
            wish = (
                "partial_fit" if partial else "warm_start" if self.warm_start else "sample_weight"
            )
            raise CrfnerError(
                f"python-crfsuite has no {wish}; use algorithm='lbfgs', without a trainer_cls"
            )
        if self.model_filename is not None:
            check_writable(self.model_filename)
        present = self._present() if partial or self.warm_start else None
        earlier = present.model if present else None
        examples = Examples.of(X, y, weights, earlier)
        if X_dev is not None:
            examples.hold_out(X_dev, y_dev)
        if native:
            # The one place where the library writes out: that is what verbose=True asks for.
            report = sys.stdout.write if self.verbose else None
            model, log = fit_native(
                examples, options, earlier, anchored=partial, jobs=self.n_jobs, report=report
            )
        else:
            model, log = fit_with_crfsuite(
                examples, algorithm, options, self.trainer_cls, self.verbose
            )
        self._fitted, self.training_log_ = Fitted(model, self.keep_tempfiles), log
        if self.model_filename is not None:
            self.save_crfsuite(self.model_filename)
        return self

    def _present(self) -> Fitted | None:
        path = self.model_filename
        if self._fitted is None and path is not None and os.path.exists(path):
            self._fitted = Fitted(read_crfsuite(path), self.keep_tempfiles)
        return self._fitted

    def _required(self) -> Fitted:
        if self._fitted is None:
            if self.model_filename is None:
                raise NotFittedError("this CRF has no weights yet; call fit or CRF.load_crfsuite")
            self._fitted = Fitted(read_crfsuite(self.model_filename), self.keep_tempfiles)
        return self._fitted

    @classmethod
    def load_crfsuite(cls, path: StrPath, **arguments: Any) -> Self:
        """A CRF with the weights of a CRFsuite model. Training it further leaves the file alone."""
        crf = cls(**arguments)
        crf._fitted = Fitted(read_crfsuite(path), crf.keep_tempfiles)
        return crf

    def save_crfsuite(self, path: StrPath) -> None:
        """Write a model that CRFsuite, python-crfsuite and sklearn-crfsuite can open."""
        write_crfsuite(self._required().model, path)

    def predict(self, X: Sentences, *, fixed: Fixed = None) -> np.ndarray:
        """Each sentence's likeliest list of labels.

        `fixed` gives each sentence's known labels: {token index: label}, or a list with None
        where the label is unknown.
        """
        return _array_of(self._required().predictor.best(X, fixed))

    def predict_single(self, xseq: Any, *, fixed: FixedLabels = None) -> list[str]:
        return self._required().predictor.best([xseq], None if fixed is None else [fixed])[0]

    def predict_marginals(self, X: Sentences, *, fixed: Fixed = None) -> np.ndarray:
        """For each sentence, a list of {label: probability}, one for each token."""
        return _array_of(self._required().predictor.marginals(X, fixed))

    def predict_marginals_single(
        self, xseq: Any, *, fixed: FixedLabels = None
    ) -> list[dict[str, float]]:
        return self._required().predictor.marginals([xseq], [fixed])[0]

    def predict_nbest(
        self, xseq: Any, n: int = 5, *, fixed: FixedLabels = None
    ) -> list[tuple[list[str], float]]:
        """Up to n labellings of one sentence with their probabilities, the likeliest first."""
        return self._required().predictor.nbest([xseq], n, [fixed])[0]

    def score(self, X: Sentences, y: Sentences, sample_weight: Any = None) -> float:
        """Token accuracy, which flatters a tagger of rare entities: see `entity_f1_scorer`."""
        predicted = self.predict(X)
        lengths = [len(labels) for labels in predicted]
        gold = aligned_rows(y, lengths, "y")
        right = [
            sum(one == other for one, other in zip(*pair, strict=True))
            for pair in zip(gold, predicted, strict=True)
        ]
        weights = np.ones(len(gold)) if sample_weight is None else np.asarray(sample_weight)
        if weights.shape != (len(gold),) or not weights @ lengths:
            raise CrfnerError(
                "there must be tokens to score, and any sample_weight for each sentence"
            )
        return float(weights @ right / (weights @ lengths))

    # As in sklearn-crfsuite, each of these is None until there is a model.

    @property
    def classes_(self) -> list[str] | None:
        return list(fitted.model.labels) if (fitted := self._present()) else None

    @property
    def attributes_(self) -> list[str] | None:
        """The attributes that have a weight other than 0."""
        return list(fitted.model.attributes) if (fitted := self._present()) else None

    @property
    def num_attributes_(self) -> int | None:
        return len(fitted.model.attributes) if (fitted := self._present()) else None

    @property
    def state_features_(self) -> dict[tuple[str, str], float] | None:
        """{(attribute, label): weight}"""
        return fitted.state_features if (fitted := self._present()) else None

    @property
    def transition_features_(self) -> dict[tuple[str, str], float] | None:
        """{(label, next label): weight}"""
        return fitted.transition_features if (fitted := self._present()) else None

    @property
    def size_(self) -> int | None:
        """The size in bytes of the model as a CRFsuite file."""
        return crfsuite_size(fitted.model) if (fitted := self._present()) else None

    @property
    def tagger_(self) -> Any:
        """A `pycrfsuite.Tagger` with these weights. Unlike `predict`, threads cannot share it."""
        return fitted.tagger if (fitted := self._present()) else None

    @property
    def modelfile(self) -> ModelFile:
        """Its `name` is the path of the model as a CRFsuite file, written when first asked for."""
        if self.model_filename is not None:
            return ModelFile(lambda: self.model_filename)
        fitted = self._fitted
        return ModelFile(lambda: fitted.path if fitted else None)

    def __sklearn_is_fitted__(self) -> bool:
        return self._present() is not None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.two_d_array, tags.input_tags.dict = False, True
        return tags


def entity_f1_scorer(estimator: Any, X: Sentences, y: Sentences) -> float:
    """Micro-averaged F1 over whole entities, by conlleval's rules. Pass it as `scoring=`."""
    predicted = estimator.predict(X)
    gold = aligned_rows(y, [len(labels) for labels in predicted], "y")
    sides = ([spans_from_tags(tags) for tags in side] for side in (gold, predicted))
    return count_spans(*sides).micro.f1
