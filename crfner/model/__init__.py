"""Tasks, the models that do them, and the model file.

Importing this defines every class of model, and the segmenter as a kind of resource, so that any
model file or pickle can be opened.
"""

from collections.abc import Iterable

from crfner.features.views import Group
from crfner.files import StrPath
from crfner.model.model_file import read_model
from crfner.model.segmenter import Segmenter
from crfner.model.tagger import Tagger


def load(path: StrPath, *, groups: Iterable[Group] = ()) -> Tagger | Segmenter:
    """Open a model. No code is stored in one, so pass any `groups` of your own that it uses."""
    return read_model(path, groups)
