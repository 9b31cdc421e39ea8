"""The real hub client, against a small stand-in for the hub that runs on this machine."""

import hashlib
import json
import os
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from huggingface_hub import constants, hf_hub_download
from safetensors.numpy import save

from crfner.errors import CrfnerError, CrfnerWarning
from crfner.resources.embedding import build_embedding, load_embedding

COMMITS = {"main": "a" * 40, "v1": "b" * 40}
TABLE = "embeddings.word_embeddings.weight"


def files_at(commit):
    """An older BERT, in shards and with no tokenizer.json."""
    last = "boat" if commit == COMMITS["main"] else "raft"
    return {
        "vocab.txt": f"[UNK]\n[CLS]\n[SEP]\nrain\nflood\n{last}\n".encode(),
        "model.safetensors.index.json": json.dumps(
            {"weight_map": {TABLE: "one.safetensors", "head": "two.safetensors"}}
        ).encode(),
        "one.safetensors": save({TABLE: np.eye(6, dtype=np.float32)}),
        "two.safetensors": b"never needed",
    }


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        """Status, headers and content."""
        _, _, name, _, revision, file = self.path.partition("?")[0].split("/")
        commit = revision if revision in COMMITS.values() else self.server.commits.get(revision)
        if self.server.failures:
            return *self.server.failures.pop(), b""
        if name == "absent":
            return 404, {"X-Error-Code": "RepoNotFound"}, b""
        if commit is None:
            return 404, {"X-Error-Code": "RevisionNotFound"}, b""
        if name == "gated":
            return 403, {"X-Error-Code": "GatedRepo"}, b""
        if name == "pickled" or (content := files_at(commit).get(file)) is None:
            named = {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit}
            return 404, {} if name == "mirrored" else named, b""
        return 200, {"X-Repo-Commit": commit, "ETag": hashlib.sha256(content).hexdigest()}, content

    def do_GET(self):
        self.server.requests.append(f"{self.command} {self.path}")
        status, headers, content = self.answer()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content * (self.command == "GET"))

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.failures, server.requests, server.waits = [], [], []
        server.commits = dict(COMMITS)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(time, "sleep", server.waits.append)
        monkeypatch.setenv("CRFNER_CACHE", str(tmp_path / "cache"))
        yield server
        server.shutdown()


def test_a_download_is_announced_and_takes_only_what_is_needed(hub):
    notes = []
    load_embedding("hf:us/model", lambda note: notes.append((note, list(hub.requests))))
    ((note, requests_by_then),) = notes
    download = f"GET /us/model/resolve/{COMMITS['main']}/one.safetensors"
    assert note.startswith("Downloading us/model (0 MB)")
    assert download in hub.requests and download not in requests_by_then
    assert not [request for request in hub.requests if "two.safetensors" in request]


def test_each_revision_is_recorded_and_cached_apart(hub):
    for source, commit, word in [("us/model", "a" * 40, "boat"), ("us/model@v1", "b" * 40, "raft")]:
        embedding = load_embedding(f"hf:{source}")
        assert embedding.description == f"input embeddings of us/model@{commit}"
        assert embedding.vectors.words[-1] == word


@pytest.mark.parametrize("fault", ["offline", "down"])
def test_a_downloaded_model_needs_no_hub(hub, tmp_path, monkeypatch, fault):
    load_embedding("hf:us/model")
    monkeypatch.setenv("CRFNER_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", fault == "offline")
    hub.failures = [(503, {})] * 1000
    for source in "hf:us/model", f"hf:us/model@{COMMITS['main']}":
        assert load_embedding(source).vectors.words == ["rain", "flood", "boat"]
    with pytest.raises(CrfnerError, match="could not be downloaded"):
        load_embedding("hf:us/model@v1")


def last_word(source):
    return build_embedding(f"hf:{source}").vectors.words[-1]


def test_a_mirror_may_say_nothing_of_a_missing_file(hub):
    assert last_word("us/mirrored") == "boat"


@pytest.mark.parametrize("revision", ["v1", COMMITS["v1"]])
def test_a_pinned_download_serves_offline_with_and_without_the_pin(hub, monkeypatch, revision):
    last_word(f"us/model@{revision}")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert [last_word(f"us/model@{revision}"), last_word("us/model")] == ["raft", "raft"]


def test_a_download_serves_offline_after_main_has_moved(hub, monkeypatch):
    last_word("us/model")
    hub.commits["main"] = COMMITS["v1"]
    hf_hub_download("us/model", "vocab.txt")  # now the cache's main is a commit without weights
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert last_word("us/model") == "boat"
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    assert last_word("us/model") == "raft"


def test_a_busy_hub_is_asked_again_when_it_says(hub):
    limit = {"RateLimit": '"resolvers";r=0;t=55', "RateLimit-Policy": '"fixed window";q=9;w=300'}
    hub.failures = [(429, limit), *[(503, {})] * 3]
    assert last_word("us/model") == "boat"
    assert 55 <= max(hub.waits) < 60


def test_no_time_is_spent_on_a_network_that_is_not_there(hub):
    hub.shutdown()
    hub.server_close()
    with pytest.raises(CrfnerError, match="could not be downloaded"):
        last_word("us/model")
    assert not hub.waits


@pytest.mark.skipif(os.name == "nt", reason="without links, the hub's cache keeps no checksums")
def test_a_damaged_download_is_fetched_again(hub, tmp_path):
    last_word("us/model")
    for path in (tmp_path / "hub").glob("*/blobs/*"):
        path.chmod(0o644)
        path.write_bytes(path.read_bytes().replace(b"boat", b"coat")[:-1])
    assert last_word("us/model") == "boat"


def test_a_hub_cache_that_cannot_be_written_costs_only_time(hub, tmp_path, monkeypatch):
    monkeypatch.delenv("HF_TOKEN", raising=False)
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "hub" / "token"))
    (tmp_path / "hub").write_text("a file, where the folder should be")
    with pytest.warns(CrfnerWarning, match="cannot keep us/model.*HF_HUB_CACHE"):
        assert last_word("us/model") == "boat"


@pytest.mark.parametrize("chosen", [None, "0"])
def test_usage_reports_are_off_before_any_library_is_imported(chosen):
    names = "ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY"
    program = f"""
import os, sys, crfner
assert not sys.modules.keys() & {{"onnxruntime", "huggingface_hub"}}
print(*map(os.environ.get, {names}))
"""
    environment = {name: value for name, value in os.environ.items() if name not in names}
    environment |= dict.fromkeys(names, chosen) if chosen else {}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert printed.split() == [chosen or "1"] * 2


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("us/gated", "is gated; accept its terms"),
        ("us/pickled", "has no model.safetensors"),
        ("us/absent", "neither a folder nor a model"),
        ("us/model@v9", "no such revision"),
        ("./no/such/folder", "neither a folder nor a name"),
    ],
)
def test_each_refusal_names_its_cause(hub, source, cause):
    with pytest.raises(CrfnerError, match=cause):
        load_embedding(f"hf:{source}")
