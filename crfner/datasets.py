"""Named data sets: where they come from, on what terms, and how to get them."""

import gzip
import hashlib
import io
import os
import tomllib
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path, PurePosixPath
from typing import Any

from crfner.cache import cache_folder, is_intact, keep, places
from crfner.corpus.corpus import Corpus
from crfner.corpus.type_map import TypeMap, mapped_corpus
from crfner.errors import CrfnerError, Notify, error_at
from crfner.files import replacing
from crfner.formats.json_values import mend_surrogates
from crfner.formats.lines import open_bytes
from crfner.formats.reading import read

SAMPLE_FOLDER = Path(__file__).parent / "corpus" / "sample"
PEOPLES_DAILY = "pku/peoples_daily_199801.utf8.gz"
"""Another revision of the PKU training text. Scores from it are not closed-track scores."""

_HOST = "https://raw.githubusercontent.com"
_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class RemoteFile:
    path: str
    """Its place under $CRFNER_DATA or the cache."""
    checksum: str = ""
    """A SHA-256, or the hash of its git blob. Where `path` ends in .gz, it is of the content."""
    remote: str = ""
    """Its place at the origin, or that of the zip which holds it, if that is not just its name."""
    substitute: str | None = None
    """A prepared file that is used when this one is not at hand."""

    @property
    def is_gzipped(self) -> bool:
        return self.path.endswith(".gz")

    @property
    def member(self) -> str | None:
        """Its name in the zip, if it comes in one."""
        return Path(self.path).name.removesuffix(".gz") if self.remote.endswith(".zip") else None


@dataclass(frozen=True)
class Dataset:
    description: str
    credit: str
    terms: str
    origin: str
    """Repository, commit and folder."""
    files: dict[str, RemoteFile]
    format: str | None = None
    label_column: str | None = None
    broken_emoji: bool = False
    """Whether its files hold halves of surrogate pairs, which no UTF-8 text may."""
    types: TypeMap = field(default_factory=dict)
    """Those that published scores rename."""

    def url(self, file: RemoteFile) -> str:
        return f"{_HOST}/{self.origin}/{file.remote or Path(file.path).name}"


def _described(files: dict[str, Any], **facts: Any) -> Dataset:
    return Dataset(files={split: RemoteFile(**file) for split, file in files.items()}, **facts)


_CATALOGUE = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
DATASETS = {name: _described(**entry) for name, entry in _CATALOGUE.items()}


def prepared_file(relative: str) -> Path | None:
    """The file at this place under $CRFNER_DATA, if there is one."""
    folder = os.environ.get("CRFNER_DATA")
    path = Path(folder).expanduser() / relative if folder else None
    return path if path and path.is_file() else None


def is_substitute(path: str | os.PathLike[str]) -> bool:
    """Whether `dataset_files` gave this path in place of an official file."""
    return Path(path).name == Path(PEOPLES_DAILY).name


def _dataset(name: str) -> Dataset:
    if name not in DATASETS:
        raise CrfnerError(f"no data set is called {name!r}; choose from {', '.join(DATASETS)}")
    return DATASETS[name]


def _is_published(path: Path, file: RemoteFile) -> bool:
    """No two gzip programs write the same bytes, so it is the content that is checked."""
    if not file.is_gzipped:
        return is_intact(path, file.checksum)
    with open_bytes(path) as stream:
        return is_intact(stream.read(), file.checksum)


def _kept(file: RemoteFile) -> Path | None:
    for path in places(file.path):
        with suppress(CrfnerError, OSError):
            if _is_published(path, file):
                return path
    return None


def _keep(name: str, content: bytes) -> Path:
    def write(path: Path) -> None:
        with replacing(path) as stream:
            stream.write(content)

    return keep(name, write)


def _find(file: RemoteFile) -> Path | None:
    if path := prepared_file(file.path):
        if not _is_published(path, file):
            cause = "differs from the published file, so its scores would not be comparable"
            raise error_at(path, None, f"{cause}; restore it, or remove it to download a copy")
        return path
    if path := _kept(file):
        return path
    return prepared_file(file.substitute) if file.substitute else None


def local_files(name: str) -> dict[str, Path]:
    """Those of a data set's files that are at hand without a download."""
    files = _dataset(name).files
    if name == "sample":
        return {key: SAMPLE_FOLDER / file.path for key, file in files.items()}
    return {key: path for key, file in files.items() if (path := _find(file))}


def status_of(name: str) -> str:
    try:
        files = local_files(name)
    except CrfnerError:
        return "altered"
    if len(files) < len(DATASETS[name].files):
        return "not downloaded"
    return "substitute" if any(map(is_substitute, files.values())) else "ready"


def _fetch(url: str) -> bytes:
    import requests

    response = requests.get(url, timeout=_TIMEOUT_SECONDS)
    response.raise_for_status()
    return response.content


def _unpacked(arrived: bytes, file: RemoteFile) -> bytes:
    if file.member:
        with zipfile.ZipFile(io.BytesIO(arrived)) as archive:
            by_name = {PurePosixPath(name).name: name for name in archive.namelist()}
            return archive.read(by_name[file.member])
    return gzip.decompress(arrived) if arrived.startswith(b"\x1f\x8b") else arrived


def _keep_download(arrived: bytes, file: RemoteFile) -> Path:
    try:
        content = _unpacked(arrived, file)
    except (EOFError, KeyError, zipfile.BadZipFile, zlib.error) as error:
        raise OSError(f"what arrived cannot be unpacked ({error})") from error
    if not is_intact(content, file.checksum):
        raise OSError("what arrived has the wrong checksum")
    return _keep(file.path, gzip.compress(content, 1, mtime=0) if file.is_gzipped else content)


def _mended(path: Path) -> Path:
    """A copy in the cache, with U+FFFD for each half of an emoji."""
    name = f"mended/{path.name}"
    content = mend_surrogates(path.read_bytes().decode("utf-8", "surrogatepass")).encode()
    return _kept(RemoteFile(name, hashlib.sha256(content).hexdigest())) or _keep(name, content)


def dataset_files(name: str, notify: Notify | None = None) -> dict[str, Path]:
    """Paths by split, from $CRFNER_DATA, the cache, or a download whose terms go to `notify`."""
    dataset, found = _dataset(name), local_files(name)
    notify = notify or (lambda message: None)
    missing = {key: file for key, file in dataset.files.items() if key not in found}
    if missing:
        notify(f"Downloading {name} to {cache_folder()}")
        notify(f"  {dataset.description}. Credit: {dataset.credit}. Terms: {dataset.terms}.")
    fetch = lru_cache(maxsize=1)(_fetch)  # one zip may hold all the files
    for key, file in missing.items():
        try:
            found[key] = _keep_download(fetch(dataset.url(file)), file)
        except OSError as error:  # all of requests' errors are OSErrors
            # Those about the connection have a request but no response, and a paragraph of text.
            unreachable = getattr(error, "response", True) is None
            folder = Path(os.environ.get("CRFNER_DATA") or cache_folder())
            wanted = "".join(
                f"\n  {f'{other.member}, from ' if other.member else ''}{dataset.url(other)}"
                f"\n    as {folder / other.path}"
                for split, other in missing.items()
                if split not in found
            )
            raise CrfnerError(
                f"could not download {name}: {'the connection failed' if unreachable else error}. "
                f"Try again, or fetch these files another way and save them:{wanted}"
            ) from error
    for path in filter(is_substitute, found.values()):
        notify(f"Using {path.name} for the official training file: scores are not closed-track.")
    return {
        key: _mended(found[key]) if dataset.broken_emoji else found[key] for key in dataset.files
    }


def fetch_dataset(name: str, notify: Notify | None = None) -> dict[str, Path]:
    """As `dataset_files`, for files that must outlast this process."""
    files = dataset_files(name, notify)
    if any(path.is_relative_to(folder) for path in files.values() for folder in places("")[1:]):
        cause = "cannot keep downloads; set CRFNER_CACHE to a folder that you can write to"
        raise error_at(cache_folder(), None, cause)
    return files


def load_dataset(name: str, notify: Notify | None = None) -> dict[str, Corpus]:
    """The corpus of each split. Its `.path` tells which file was read."""
    dataset = _dataset(name)
    if "train" not in dataset.files:
        raise CrfnerError(f"{name} is a resource, not a corpus; its source is data:{name}")
    files = dataset_files(name, notify)
    reader = partial(read, format=dataset.format, label_column=dataset.label_column)
    return {split: mapped_corpus(reader(path), dataset.types) for split, path in files.items()}
