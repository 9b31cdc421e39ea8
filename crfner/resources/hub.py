"""The files of a Hugging Face model: a local folder, or NAME[@REVISION] on the hub.

huggingface-hub downloads them, waits while the hub is busy, and keeps them.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from crfner.cache import is_intact, temporary_folder, warn_not_kept
from crfner.errors import CrfnerError
from crfner.files import note_input
from crfner.lazy import lazy_pattern

PREFIX = "hf:"
_TIMEOUT = 10  # seconds
_CHECKSUM = lazy_pattern("[0-9a-f]{40}|[0-9a-f]{64}")
# Any model that we can read has one of these.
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
    notify: Callable[[str], None]
    fetched: dict[str, Path | None] = field(default_factory=dict)

    def file(self, name: str) -> Path | None:
        if name not in self.fetched:
            with _asking(self.name):
                try:
                    self.fetched[name] = self._download(name)
                except OSError as error:
                    if error.errno is None:  # the network's, and not the disk's
                        raise
                    warn_not_kept(self.name, error, "HF_HUB_CACHE")
                    self.fetched[name] = self._download(name, temporary_folder() / "hub")
        return self.fetched.setdefault(name, None)

    def _download(self, name: str, cache: Path | None = None) -> Path:
        from huggingface_hub import hf_hub_download

        def ask(revision: str | None = self.commit, **how: Any) -> Any:
            how |= {"cache_dir": cache, "token": _token()}
            return hf_hub_download(self.name, name, revision=revision, **how)

        announced = name.endswith(".safetensors") and cache is None  # and not a second try
        if announced and not (plan := ask(dry_run=True)).is_cached:
            megabytes = (plan.file_size or 0) / 1e6
            self.notify(f"Downloading {self.name} ({megabytes:,.0f} MB) from the Hugging Face hub.")
        if _is_damaged(path := Path(ask())):
            ask(force_download=True)
        if name in _LANDMARKS:
            with suppress(OSError):  # only in this way does the cache learn a branch's commit
                ask(self.revision)
        return path


def _token() -> bool | None:
    """None has the client send the user's token. False is for a home folder that it cannot read."""
    from huggingface_hub import get_token

    try:
        get_token()
    except OSError:
        return False
    return None


def _is_damaged(path: Path) -> bool:
    """The hub's cache links to each file under its checksum, where the system has links."""
    checksum = path.readlink().name if path.is_symlink() else ""
    return bool(_CHECKSUM.fullmatch(checksum)) and not is_intact(path, checksum)


@contextmanager
def _asking(model: str) -> Iterator[None]:
    """A file that the model lacks ends the block quietly. Any other fault is explained."""
    from huggingface_hub import errors

    causes = {
        errors.GatedRepoError: "is gated; accept its terms on the hub, then run: hf auth login",
        errors.RevisionNotFoundError: "has no such revision; give a branch, a tag or a commit",
        errors.RepositoryNotFoundError: "is neither a folder nor a model on the hub; check the "
        "name, or if the model is private run: hf auth login",
        errors.HFValidationError: "is neither a folder nor a name that a hub model can have",
    }
    try:
        yield
    except Exception as error:  # the classes differ with the HTTP library the hub client uses
        for kind, cause in causes.items():
            if isinstance(error, kind):
                raise CrfnerError(f"{PREFIX}{model} {cause}") from error
        fault = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else error
        if getattr(getattr(fault, "response", None), "status_code", None) != 404:
            reason = str(fault or error).partition("\n")[0]
            raise CrfnerError(
                f"{PREFIX}{model} is not a folder, and could not be downloaded ({reason}); check "
                "the name and the network, or give hf:FOLDER"
            ) from error


def _downloaded(model: str, revision: str | None) -> Path | None:
    """The cache's folder for this revision. With none named, any will do: main, or the newest."""
    from huggingface_hub import constants, try_to_load_from_cache

    with _asking(model), suppress(OSError, UnicodeError):
        for name in _LANDMARKS:
            if isinstance(path := try_to_load_from_cache(model, name, revision=revision), str):
                return Path(path).parent
    if revision:
        return None
    # scan_cache_dir would read every model's files, and pass over one with a broken reference.
    folder = Path(constants.HF_HUB_CACHE, f"models--{model.replace('/', '--')}", "snapshots")
    with suppress(OSError, ValueError):
        found = (path for name in _LANDMARKS for path in folder.glob(f"*/{name}") if path.exists())
        return max(found, key=lambda path: path.lstat().st_mtime).parent
    return None


def _current_commit(model: str, revision: str | None, patient: bool) -> str | None:
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_download, hf_hub_url

    token = _token()
    for name in _LANDMARKS:
        with _asking(model):
            try:  # once, since the client would try an absent network for half a minute
                url = hf_hub_url(model, name, revision=revision)
                return get_hf_file_metadata(url, token, timeout=_TIMEOUT).commit_hash
            except errors.HfHubHTTPError as error:
                if not patient or error.response.status_code == 404:
                    raise
                plan = hf_hub_download(model, name, revision=revision, token=token, dry_run=True)
                return plan.commit_hash
    raise CrfnerError(f"{PREFIX}{model} has no model.safetensors on the hub; pickles are not read")


def find_model(source: str, notify: Callable[[str], None] = lambda message: None) -> ModelFiles:
    """`source` is hf:FOLDER or hf:NAME[@REVISION]. Where the hub fails, its cache answers."""
    given = os.path.expanduser(source.removeprefix(PREFIX))
    if os.path.isdir(given):
        for path in Path(given).iterdir():
            note_input(path)
        return ModelFiles(given, Path(given))
    name, _, wanted = given.partition("@")
    revision = wanted or None
    kept = _downloaded(name, revision)
    try:
        commit = _current_commit(name, revision, patient=kept is None)
        if commit is None:  # as when a network's login page answers in the hub's place
            raise CrfnerError(f"{PREFIX}{name} could not be downloaded; check the network")
    except CrfnerError:
        if kept is None:
            raise
        return ModelFiles(name, kept, kept.name)
    return _HubFiles(name, None, commit, revision=revision, notify=notify)
