"""`crfner suggest`."""

from collections.abc import Iterator

import click

from crfner.commands.models import groups_option, load_model
from crfner.commands.options import CorpusReader, input_options
from crfner.commands.terminal import note, print_result, progress_bar
from crfner.corpus.corpus import Prediction
from crfner.errors import error_at
from crfner.formats.predictions import without_labels
from crfner.formats.streaming import Documents, Passage
from crfner.formats.writing import render
from crfner.model.suggestion import suggest
from crfner.model.tagger import Tagger
from crfner.model.tasks import EntityTask
from crfner.output.tagged import Tagged, as_sentences, tag_documents


def _prediction(tagged: Tagged) -> Prediction:
    """With the input's own fields, such as its id, and the line that the text came from."""
    fields = without_labels(tagged.document.fields or {})
    own = {key: value for key, value in fields.items() if key != "tokens" and value != tagged.text}
    confidences = [entity.confidence for entity in tagged.entities]
    return Prediction({"line": tagged.document.line, **own}, confidences)


@click.command("suggest")
@click.argument("model_path", metavar="MODEL")
@click.argument("path", metavar="TEXT")
@click.option(
    "-n",
    "number",
    type=click.IntRange(min=1),
    default=200,
    metavar="N",
    help="How many texts to choose.  [default: 200]",
)
@click.option(
    "--to",
    "form",
    type=click.Choice(["labelstudio", "doccano", "prodigy"]),
    default="labelstudio",
    show_default=True,
    help="The annotation tool that will import them.",
)
@click.option(
    "--exclude",
    metavar="FILE",
    multiple=True,
    help="Choose no text of this file, such as your test set, nor a near copy. Repeatable.",
)
@groups_option
@input_options
def command(
    model_path: str,
    path: str,
    number: int,
    form: str,
    exclude: tuple[str, ...],
    read_corpus: CorpusReader,
) -> None:
    """Choose the texts most worth labelling next.

    They are printed, the most useful first, with the model's guesses for someone to correct.
    TEXT is raw text with a document a line, a table, JSON Lines or a corpus.
    """
    tagger = load_model(model_path)
    if not isinstance(tagger, Tagger) or tagger.task != EntityTask.name:
        cause = f"is for the task {tagger.task}; suggest needs a model that finds entities"
        raise error_at(model_path, None, cause)
    documents, read = Documents(path, read_corpus.options, tokenizer=tagger.tokenizer), 0
    barred = (batch for each in exclude for batch in Documents(each, read_corpus.options).batches())
    with progress_bar("Reading") as progress:

        def batches() -> Iterator[list[Passage]]:
            nonlocal read
            for batch in documents.batches():
                yield batch
                read += len(batch)
                progress(read, None, "texts")

        chosen = tag_documents(tagger, suggest(tagger, batches(), number, barred))
    if not chosen:
        raise error_at(
            documents.name, None, "has no text that is new to the model and not excluded"
        )
    sentences = as_sentences(tagger, chosen)
    print_result("".join(render(sentences, form, predictions=map(_prediction, chosen))))
    note(f"Chose {len(chosen):,} of {read:,} texts.")
    if len(chosen) < min(number, read):
        note("The rest are empty, trained on, held out, excluded, or near copies of those chosen.")
