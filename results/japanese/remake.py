"""Japanese entities, from the corpus's words, from raw text and from characters."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise

from crfner import CrfnerError, read
from crfner.corpus.sentence import Sentence, Span, checksum
from crfner.datasets import prepared_file
from crfner.experiments.outcomes import Outcome, Run
from crfner.reporting.tables import Table, mean_and_spread
from crfner.scoring.counts import count
from crfner.training.assembly import assemble
from crfner.training.data import TrainingData
from crfner.training.loop import fit
from crfner.training.pipeline import encode_corpora
from results.remaking import Remake, start

SCORED = ("dev", "test")
Corpora = Mapping[str, Sequence[Sentence]]


def as_raw_text(sentence: Sentence) -> Sentence:
    edges = accumulate(map(len, sentence.tokens), initial=0)
    return replace(sentence, text="".join(sentence.tokens), offsets=tuple(pairwise(edges)))


def as_characters(sentence: Sentence) -> Sentence:
    edges = list(accumulate(map(len, sentence.tokens), initial=0))
    spans = (Span(edges[start], edges[end], kind) for start, end, kind in sentence.spans)
    return Sentence(tuple("".join(sentence.tokens)), tuple(spans))


FORMS = {"words": lambda sentence: sentence, "raw text": as_raw_text, "characters": as_characters}


def train_and_test(corpora: Corpora, data: TrainingData, _: object, seed: int) -> Run:
    tagger, counts = assemble(data, fit(data, seed=seed), {"seed": seed}), {}
    for name in SCORED:
        for form, change in FORMS.items():
            gold, predicted, _ = tagger.answer(list(map(change, corpora[name])))
            counts[f"{name}, {form}"] = count(gold, predicted)
    return Run(counts, {})


def measure(remake: Remake, corpora: Corpora, form: str) -> Outcome:
    train, dev = (list(map(FORMS[form], corpora[name])) for name in ("train", "dev"))
    features = remake.features(None, train)
    context = {name: checksum(corpus) for name, corpus in corpora.items()}
    work, encode = partial(train_and_test, corpora), partial(encode_corpora, train, features, dev)
    runs = remake.runner.run(work, encode, {form: features.to_tables()}, remake.seeds, context)
    return Outcome.of(runs[form])


def main() -> None:
    remake, corpora = start(__file__), {}
    for name in "train", *SCORED:
        if not (path := prepared_file(f"japanese/{name}.bio")):
            raise CrfnerError(f"$CRFNER_DATA does not hold japanese/{name}.bio")
        corpora[name] = read(path)
    outcomes = {form: measure(remake, corpora, form) for form in ("words", "characters")}
    rows = [
        [trained, given, *(mean_and_spread(outcome.f1s(f"{name}, {given}")) for name in SCORED)]
        for trained, outcome in outcomes.items()
        for given in FORMS
    ]
    table = Table("Japanese", ["trained on", "given", "dev F1", "test F1"], rows)
    remake.fill({"scores": table, "method": remake.method()})
    remake.write_runs(outcomes)


if __name__ == "__main__":
    main()
