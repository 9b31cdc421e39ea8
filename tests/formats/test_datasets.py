import gzip
import hashlib
import json
import threading
import zipfile
from collections import Counter
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from crfner import cache, datasets
from crfner.datasets import Dataset, RemoteFile, dataset_files, is_substitute, load_dataset
from crfner.errors import CrfnerError, CrfnerWarning
from crfner.formats.reading import read

TRAIN = b"Ansel B-AREA\n"
TEST = b"hello\n"
TOY = Dataset(
    "A toy",
    "Nobody",
    "CC0",
    "repository",
    {
        "train": RemoteFile("toy/train", hashlib.sha256(TRAIN).hexdigest()),
        # What `echo hello | git hash-object --stdin` prints.
        "test": RemoteFile("toy/test", "ce013625030ba8dba906f756967f9e9ca394464a"),
    },
)


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A loopback server in place of the real host, and an empty cache."""
    served = tmp_path / "repository"
    served.mkdir()
    (served / "train").write_bytes(TRAIN)
    (served / "test").write_bytes(TEST)
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setattr(datasets, "_HOST", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setitem(datasets.DATASETS, "toy", TOY)
    monkeypatch.setenv("CRFNER_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("CRFNER_DATA", raising=False)
    yield server
    server.shutdown()
    server.server_close()


def test_a_download_shows_its_terms_once_and_replaces_a_damaged_copy(server):
    notes = []
    files = dataset_files("toy", notes.append)
    assert [path.read_bytes() for path in files.values()] == [TRAIN, TEST]
    assert dataset_files("toy", notes.append) == files
    assert sum("CC0" in note for note in notes) == 1
    files["train"].write_text("damaged")
    assert dataset_files("toy")["train"].read_bytes() == TRAIN


@pytest.mark.parametrize("name", ["train", "test"])
def test_a_wrong_checksum_leaves_nothing_behind(server, tmp_path, name):
    (tmp_path / "repository" / name).write_text("altered")
    with pytest.raises(CrfnerError, match="wrong checksum"):
        dataset_files("toy")
    assert all(path.read_bytes() == TRAIN for path in (tmp_path / "cache").glob("toy/*"))


def test_a_download_is_used_though_the_cache_cannot_keep_it(server, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_temporary", [])
    (tmp_path / "cache").write_text("a file, where the folder should be")
    with pytest.warns(CrfnerWarning, match="cannot keep"):
        files = dataset_files("toy")
    assert [path.read_bytes() for path in files.values()] == [TRAIN, TEST]
    server.shutdown()
    server.server_close()
    assert dataset_files("toy") == files
    with pytest.raises(CrfnerError, match="cannot keep downloads"):
        datasets.fetch_dataset("toy")


def test_without_a_network_the_error_says_what_to_put_where(server, tmp_path):
    server.shutdown()
    server.server_close()
    with pytest.raises(CrfnerError, match="connection failed") as refusal:
        dataset_files("toy")
    for name in ("train", "test"):
        assert f"/repository/{name}\n    as {tmp_path / 'cache/toy' / name}" in str(refusal.value)


def test_the_data_folder_comes_first_and_is_checked(server, tmp_path, monkeypatch):
    own = tmp_path / "data" / "toy" / "train"
    own.parent.mkdir(parents=True)
    own.write_bytes(TRAIN)
    monkeypatch.setenv("CRFNER_DATA", str(tmp_path / "data"))
    assert dataset_files("toy") == {"train": own, "test": tmp_path / "cache" / "toy" / "test"}
    own.write_text("altered")
    with pytest.raises(CrfnerError, match="differs from the published"):
        dataset_files("toy")


@pytest.fixture(params=["train", "train.gz", "all.zip"])
def packed(request, server, tmp_path, monkeypatch):
    """A data set that is kept gzipped, and the file that the server has for it."""
    served = tmp_path / "repository"
    (served / "train.gz").write_bytes(gzip.compress(TRAIN))
    with zipfile.ZipFile(served / "all.zip", "w") as archive:
        archive.writestr("folder/train", TRAIN)
        archive.writestr("__MACOSX/folder/._train", "")
    file = RemoteFile("toy/train.gz", hashlib.sha256(TRAIN).hexdigest(), request.param)
    toy = Dataset("", "", "", "repository", {"train": file}, types={"AREA": "Place"})
    monkeypatch.setitem(datasets.DATASETS, "toy", toy)
    return served / request.param


def test_a_packed_file_is_checked_by_its_content(packed):
    assert load_dataset("toy")["train"][0].spans == ((0, 1, "Place"),)
    path = dataset_files("toy")["train"]
    path.write_bytes(path.read_bytes()[:-9])
    assert gzip.decompress(dataset_files("toy")["train"].read_bytes()) == TRAIN
    packed.unlink()
    for by_hand in TRAIN, gzip.compress(TRAIN, mtime=7):
        path.write_bytes(by_hand)
        assert dataset_files("toy") == {"train": path}


def test_a_packed_file_that_arrives_cut_short_is_refused(packed, tmp_path):
    packed.write_bytes(packed.read_bytes()[:-9])
    with pytest.raises(CrfnerError, match=r"wrong checksum|cannot be unpacked") as refusal:
        dataset_files("toy")
    assert ("train, from http" in str(refusal.value)) == (packed.suffix == ".zip")
    assert not list((tmp_path / "cache").glob("toy/*"))


@pytest.mark.filterwarnings("ignore::crfner.errors.CrfnerWarning")
def test_ncbi_has_one_type_and_the_published_counts(data, monkeypatch):
    monkeypatch.setenv("CRFNER_DATA", str(data))
    splits = load_dataset("ncbi").values()
    counts = [Counter(span.type for s in corpus for span in s.spans) for corpus in splits]
    assert counts == [{"Disease": 5145}, {"Disease": 787}, {"Disease": 960}]


def test_checksums_are_those_of_the_public_files(server, data, monkeypatch):
    monkeypatch.setenv("CRFNER_DATA", str(data))
    for name in datasets.DATASETS.keys() - {"toy", "pku"}:
        assert all(path.is_file() for path in dataset_files(name).values())
    notes = []
    train = dataset_files("pku", notes.append)["train"]
    assert is_substitute(train) == bool(notes) == (train.name != "pku_training.utf8")


def test_the_sample():
    splits = load_dataset("sample")
    assert [len(corpus) for corpus in splits.values()] == [240, 60, 60]
    assert len({tuple(s.tokens) for corpus in splits.values() for s in corpus}) == 360
    names = {
        split: {
            (sentence.mention(span), span.type) for sentence in corpus for span in sentence.spans
        }
        for split, corpus in splits.items()
    }
    unseen = names["test"] - names["train"]
    assert {kind for _, kind in unseen} == {"POINT", "AREA", "ROAD", "RIVER"}
    segmented = read(datasets.SAMPLE_FOLDER / "segmented.txt", format="segmented")
    chinese = read(datasets.SAMPLE_FOLDER / "chinese.conll")
    assert [list(s.tokens) for s in segmented] == [list(s.tokens) for s in chinese]


def test_the_command(server, cli):
    listing = json.loads(cli("data", "--json").stdout)["datasets"]
    status = {entry["name"]: entry["status"] for entry in listing}
    assert (status["sample"], status["harvey"]) == ("ready", "not downloaded")
    assert "CC BY 4.0" in cli("data").stdout
    assert "train.conll" in cli("data", "sample").stdout
    assert "404" in cli("data", "harvey", fails=True).stderr
    assert "wnut17" in cli("data", "wnut", fails=True).stderr
