"""The files of a Hugging Face model: a local folder, or NAME[@REVISION] on the hub."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from crfner.errors import CrfnerError

Answer = TypeVar("Answer")
PREFIX = "hf:"
_WAITS = (1, 2, 4)  # seconds before each further try
_BUSY = (429, 500, 502, 503, 504)
_TIMEOUT = 10
# Any model that we can read has one of these, so they show where the hub's cache keeps it.
_LANDMARKS = ("model.safetensors", "model.safetensors.index.json")


@dataclass(frozen=True)
class ModelFiles:
    """A folder as `save_pretrained` writes it, or as the hub's cache keeps one commit."""

    name: str
    folder: Path | None
    commit: str | None = None

    @property
    def label(self) -> str:
        """What a model file records. A folder's place on this machine is left out."""
        return f"{self.name}@{self.commit}" if self.commit else Path(self.name).resolve().name

    def file(self, name: str) -> Path | None:
        """None if the model has no such file."""
        return self.folder / name if self.folder and (self.folder / name).is_file() else None

    def json(self, name: str) -> dict[str, Any]:
        """Empty if the model has no such file."""
        return json.loads(path.read_bytes()) if (path := self.file(name)) else {}

    def identity(self) -> str:
        """Changes whenever the model does."""
        if self.commit or not self.folder:
            return self.label
        digest = hashlib.sha256()
        for path in sorted(self.folder.iterdir()):
            if path.suffix in (".safetensors", ".json", ".txt"):
                with open(path, "rb") as stream:
                    digest.update(hashlib.file_digest(stream, "sha256").digest())
        return digest.hexdigest()


@dataclass(frozen=True, kw_only=True)
class _HubFiles(ModelFiles):
    """Downloads each file when it is first asked for."""

    revision: str | None
    listing: Collection[str]
    notify: Callable[[str], None]

    def file(self, name: str) -> Path | None:
        from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

        if name not in self.listing:
            return None
        if path := _in_cache(self.name, name, self.commit):
            return path
        if name.endswith(".safetensors"):
            url = hf_hub_url(self.name, name, revision=self.revision)
            size = _ask(self.name, lambda: get_hf_file_metadata(url).size) or 0
            self.notify(
                f"Downloading {self.name} ({size / 1e6:,.0f} MB) from the Hugging Face hub."
            )
        # By the user's revision and not the commit, so that the cache can answer to it offline.
        return Path(
            _ask(self.name, lambda: hf_hub_download(self.name, name, revision=self.revision))
        )


def _in_cache(model: str, name: str, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    path = try_to_load_from_cache(model, name, revision=revision)
    return Path(path) if isinstance(path, str) else None


def _explained(model: str, error: Exception) -> CrfnerError:
    from huggingface_hub import errors

    causes = {
        errors.GatedRepoError: "is gated; accept its terms on the hub, then run: hf auth login",
        errors.RevisionNotFoundError: "has no such revision; give a branch, a tag or a commit",
        errors.RepositoryNotFoundError: "is neither a folder nor a model on the hub; check the "
        "name, or if the model is private run: hf auth login",
        errors.HFValidationError: "is neither a folder nor a name that a hub model can have",
    }
    reason = str(error).partition("\n")[0]
    cause = next(
        (cause for kind, cause in causes.items() if isinstance(error, kind)),
        f"is not a folder, and could not be downloaded ({reason}); check the name and the "
        "network, or give hf:FOLDER",
    )
    return CrfnerError(f"{PREFIX}{model} {cause}")


def _ask(model: str, request: Callable[[], Answer], patient: bool = True) -> Answer:
    """A request to the hub, made again while the hub says that it is busy."""
    waits = list(_WAITS) if patient else []
    while True:
        try:
            return request()
        except Exception as error:  # the classes differ with the HTTP library the hub client uses
            responses = (getattr(each, "response", None) for each in (error, error.__cause__))
            if not waits or not any(getattr(r, "status_code", None) in _BUSY for r in responses):
                raise _explained(model, error) from error
        time.sleep(waits.pop(0))


def find_model(source: str, notify: Callable[[str], None] = lambda message: None) -> ModelFiles:
    """`source` is hf:FOLDER or hf:NAME[@REVISION]. Where the hub fails, its cache answers."""
    given = os.path.expanduser(source.removeprefix(PREFIX))
    if os.path.isdir(given):
        return ModelFiles(given, Path(given))
    from huggingface_hub import HfApi

    name, _, wanted = given.partition("@")
    revision = wanted or None
    landmarks = _ask(name, lambda: [_in_cache(name, file, revision) for file in _LANDMARKS])
    kept = next((path.parent for path in landmarks if path), None)
    try:
        about = _ask(
            name, lambda: HfApi().model_info(name, revision=revision, timeout=_TIMEOUT), not kept
        )
    except CrfnerError:
        if kept is None:
            raise
        return ModelFiles(name, kept, kept.name)
    listing = {file.rfilename for file in about.siblings or ()}
    return _HubFiles(name, None, about.sha, revision=revision, listing=listing, notify=notify)
