"""Named data sets: where they come from, on what terms, and how to get them."""

import gzip
import hashlib
import io
import os
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path, PurePosixPath

from crfner.cache import cache_folder, is_intact, keep, places
from crfner.corpus.corpus import Corpus
from crfner.corpus.type_map import TypeMap, mapped_corpus
from crfner.errors import CrfnerError, error_at
from crfner.files import replacing
from crfner.formats.json_values import mend_surrogates
from crfner.formats.lines import open_bytes
from crfner.formats.reading import read

Notify = Callable[[str], None]

SAMPLE_FOLDER = Path(__file__).parent / "corpus" / "sample"
PEOPLES_DAILY = "pku/peoples_daily_199801.utf8.gz"
"""Another revision of the PKU training text. Scores from it are not closed-track scores."""

_HOST = "https://raw.githubusercontent.com"
_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class RemoteFile:
    path: str
    """Its place under $CRFNER_DATA or the cache."""
    checksum: str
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
    broken_emoji: bool = False
    """Whether its files hold halves of surrogate pairs, which no UTF-8 text may."""
    types: TypeMap = field(default_factory=dict)
    """Those that published scores rename."""
    keep_longest: bool = False

    def url(self, file: RemoteFile) -> str:
        return f"{_HOST}/{self.origin}/{file.remote or Path(file.path).name}"


def _splits(path: str, train: str, dev: str, test: str, remote: str = "") -> dict[str, RemoteFile]:
    checksums = {"train": train, "dev": dev, "test": test}
    return {key: RemoteFile(path.format(key), value, remote) for key, value in checksums.items()}


_WEIBO = "hltcoe/golden-horse/7a73c08e45ed94312af4ef2d97cc35a47d029e99/data"
DATASETS = {
    "sample": Dataset(
        "Invented flood tweets with locations; no benchmark",
        "Synthetic and model-labelled",
        "MIT, as part of crfner",
        "",
        _splits("{}.conll", "", "", ""),
    ),
    "harvey": Dataset(
        "HarveyNER: fine-grained locations in tweets",
        "Chen, Xu, Zhang and Huang (NAACL 2022)",
        "none stated",
        "brickee/HarveyNER/fd0af221f1f30e7051c6ad334acf5e3fc5777fd9/data/tweets",
        _splits(
            "harvey/tweets.{}.bio",
            "a9aca527347125664d6c051432eb82337a1ae3b70f241805b553c04cf4184356",
            "9bc3414051c6bff28dbe49b8e41dd614dbf2ffdf5c0e7a0640d54780c28591fa",
            "603826cb6a6524afa66846cd0e6bcd7be8d0b87470298c8dff1ff765a0edb998",
        ),
    ),
    "wnut17": Dataset(
        "WNUT-17: emerging entities in social media",
        "Derczynski et al. (2017) and crowd workers",
        "CC BY 4.0",
        "leondz/emerging_entities_17/e52a2d2a71ac1a051ca2d532eef28653c5c02603",
        {
            "train": RemoteFile(
                "wnut17/wnut17train.conll",
                "731820e13f71af324c6b55a1575ec2ce59fbaa2a0806f8f0400b98d56cd6a7a5",
            ),
            "dev": RemoteFile(
                "wnut17/emerging.dev.conll",
                "e053b752b8155113ca66e7db08af5f2f5f43ab993694e4774f1ec5bad42312d8",
            ),
            "test": RemoteFile(
                "wnut17/emerging.test.annotated",
                "2aa79b764e56ec9264a1b30fdd9b70195bd00ff400b62edd8f399d5f13c178f0",
            ),
        },
    ),
    "ncbi": Dataset(
        "NCBI Disease: diseases in abstracts",
        "Doğan, Leaman and Lu (2014)",
        "public domain",
        "spyysalo/ncbi-disease/5a266c6fc76fb2b5184cfa397ff0a5ecdb133aec/original-data",
        {
            "train": RemoteFile(
                "ncbi/NCBItrainset_corpus.txt",
                "f311381b28a6d0f641f57f4a963bb83619c2bdec5cd9caabb1381f894d5db817",
                "train/NCBItrainset_corpus.txt",
            ),
            "dev": RemoteFile(
                "ncbi/NCBIdevelopset_corpus.txt",
                "02db559974624ae9cbe6cd95d64d953e6926bb63afb6b25b63e53bd8b41a4b55",
                "devel/NCBIdevelopset_corpus.txt",
            ),
            "test": RemoteFile(
                "ncbi/NCBItestset_corpus.txt",
                "61c8050bf6979ef7b943ec1158dfc03b651ea3367d4c37356f9de4841e85c9a3",
                "test/NCBItestset_corpus.txt",
            ),
        },
        types=dict.fromkeys(
            ["SpecificDisease", "DiseaseClass", "Modifier", "CompositeMention"], "Disease"
        ),
    ),
    "bc5cdr": Dataset(
        "BC5CDR: chemicals and diseases in abstracts",
        "Li et al. (BioCreative V) and MeSH indexers",
        "none stated in this copy",
        "patverga/bran/32378da8ac339393d9faa2ff2d50ccb3b379e9a2/data/cdr",
        {
            "train": RemoteFile(
                "bc5cdr/CDR_TrainingSet.PubTator.txt.gz",
                "7afcec134e3d4871e74b0398d92850d3c9ac94c0bdc780003f2d60184c012bd8",
            ),
            "dev": RemoteFile(
                "bc5cdr/CDR_DevelopmentSet.PubTator.txt.gz",
                "9e18d8e700168887a7919e62f67ac2ce2357e3f409a48ee992906abdd80fe3e5",
            ),
            "test": RemoteFile(
                "bc5cdr/CDR_TestSet.PubTator.txt.gz",
                "a3c48d5f35bdfce20c2371778abedc9fd24d1da092207072e5181ad53c8d0e2f",
            ),
        },
    ),
    "germeval": Dataset(
        "GermEval 2014: German names, in two layers",
        "Benikova, Biemann and Reznicek (2014)",
        "CC BY 4.0",
        "thecharm/boundary-aware-nested-ner/7e87e1cb282a4441f1136c8eac5de5aedad60138",
        _splits(
            "germeval/germ.{}.iob2.gz",
            "c235472587f59e1dfb0682b110f53e6a420dd7d250d2300b7ef4b82ea2ad54fb",
            "cc0c0637101e5247ba02df459c0a047ee6c9d6e690353218805d9ef9027b5ede",
            "6a4ed742fb0782cc3b30a2466102574b8805c25c6dfbc7c9be6d7fe38569e16e",
            "GermEval2014.zip",
        ),
        keep_longest=True,
    ),
    "weibo": Dataset(
        "Weibo NER, revised: Chinese names and nominals",
        "Peng and Dredze; revised by He and Sun",
        "CC BY-SA 3.0",
        _WEIBO,
        _splits(
            "weibo/weiboNER_2nd_conll.{}",
            "4e8954c54ab33b0afc9a8abb85715c47422645cc6d1b49fdb24540f4a427e997",
            "e72730d83aac680505280b6301c879b3ba470d29ac308979d48cdc58ee4907cc",
            "faaf6c0ebde5348b935cfd5c89f0f22c9e0779d60667d8b5efbc647b6707d50e",
        ),
    ),
    "weibo-original": Dataset(
        "Weibo NER as first annotated",
        "Peng and Dredze",
        "CC BY-SA 3.0",
        _WEIBO,
        _splits(
            "weibo/weiboNER.conll.{}",
            "5be3b09ed5c9ea59e9292459b3d7b0b701724187eb1897e168c384abc17805f7",
            "b083ac67bf176f62930bbd8440ba39bca4ee42da999bf471a6a15c4b52fd4c90",
            "a76c97cc4996309d58d3b49df39e1ae6d2bb1ca35b4cf98f8505a77002567685",
        ),
        broken_emoji=True,
    ),
    "pku": Dataset(
        "PKU: Chinese word segmentation, 2005 bakeoff",
        "Peking University",
        "non-commercial; other uses by petition to the provider",
        "yuikns/icwb2-data/873a51fa6234c644126d2f2c5c603a97809d2e49",
        {
            "train": RemoteFile(
                "pku/pku_training.utf8",
                "1f4268102eda1de03165a8807a74200f54e20063",
                "training/pku_training.utf8",
                PEOPLES_DAILY,
            ),
            "test": RemoteFile(
                "pku/pku_test_gold.utf8",
                "913f78b20b17ea1e154f6246644d7d624b2710641f109a15daee9d63c9fb88d4",
                "gold/pku_test_gold.utf8",
            ),
        },
        "segmented",
    ),
    "conll2000": Dataset(
        "CoNLL-2000: chunking, with a POS column",
        "The CoNLL-2000 shared task, derived from the Penn Treebank",
        "none stated",
        "teropa/nlp/f89bc5a15b516208de1cfe2abe9692b7ed9a43e2/resources/corpora/conll2000",
        {
            "train": RemoteFile(
                "conll2000/train.txt",
                "82033cd7a72b209923a98007793e8f9de3abc1c8b79d646c50648eb949b87cea",
            ),
            "test": RemoteFile(
                "conll2000/test.txt",
                "73b7b1e565fa75a1e22fe52ecdf41b6624d6f59dacb591d44252bf4d692b1628",
            ),
        },
    ),
    "twitter-clusters": Dataset(
        "Brown clusters of English tweets",
        "CMU ARK",
        "GPL-2.0 or later, as part of ark-tweet-nlp",
        "brendano/ark-tweet-nlp/72755ccd1b29ba8e1dbbb49efe57ba9723c0013b"
        "/ark-tweet-nlp/src/main/resources/cmu/arktweetnlp",
        {
            "clusters": RemoteFile(
                "clusters/6mpaths",
                "63961360681878565b08906ff943491ae035496fc8d74fa669a2c35904f8cecc",
            )
        },
    ),
}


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
        raise CrfnerError(f"{name} is a resource, not a corpus; give its file to crfner embed")
    files = dataset_files(name, notify)
    return {
        split: mapped_corpus(
            read(path, format=dataset.format, keep_longest=dataset.keep_longest), dataset.types
        )
        for split, path in files.items()
    }
