"""The real hub client, against a small stand-in for the hub that runs on this machine."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from huggingface_hub import constants
from safetensors.numpy import save

from crfner.errors import CrfnerError
from crfner.resources import hub as hub_module
from crfner.resources.embedding import load_embedding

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
        """Status, headers and content. As from some mirrors, a missing file is a bare 404."""
        listing, parts = self.path.startswith("/api/"), self.path.partition("?")[0].split("/")
        _, name, *rest = parts[3 if listing else 1 :]
        revision, file = rest[1] if rest else "main", parts[-1]
        commit = revision if revision in COMMITS.values() else COMMITS.get(revision)
        if self.server.failures:
            self.server.failures -= 1
            return 503, {}, b""
        if name == "absent":
            return 404, {"X-Error-Code": "RepoNotFound"}, b""
        if commit is None:
            return 404, {"X-Error-Code": "RevisionNotFound"}, b""
        if listing:
            siblings = [{"rfilename": file} for file in files_at(commit)]
            return 200, {}, json.dumps({"id": name, "sha": commit, "siblings": siblings}).encode()
        if name == "gated":
            return 403, {"X-Error-Code": "GatedRepo"}, b""
        if (content := files_at(commit).get(file)) is None:
            return 404, {}, b""
        return 200, {"X-Repo-Commit": commit, "ETag": hashlib.sha1(content).hexdigest()}, content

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
        server.failures, server.requests = 0, []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(hub_module, "_WAITS", (0, 0))
        monkeypatch.setenv("CRFNER_CACHE", str(tmp_path / "cache"))
        yield server
        server.shutdown()


def test_a_download_is_announced_and_takes_only_what_is_needed(hub):
    notes = []
    load_embedding("hf:us/model", lambda note: notes.append((note, list(hub.requests))))
    ((note, requests_by_then),) = notes
    download = "GET /us/model/resolve/main/one.safetensors"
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
    hub.failures = 1000
    for source in "hf:us/model", f"hf:us/model@{COMMITS['main']}":
        assert load_embedding(source).vectors.words == ["rain", "flood", "boat"]
    with pytest.raises(CrfnerError, match="could not be downloaded"):
        load_embedding("hf:us/model@v1")


def test_a_busy_hub_is_asked_again(hub):
    hub.failures = 2
    assert load_embedding("hf:us/model").vectors.words[0] == "rain"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("us/gated", "is gated; accept its terms"),
        ("us/absent", "neither a folder nor a model"),
        ("us/model@v9", "no such revision"),
        ("./no/such/folder", "neither a folder nor a name"),
    ],
)
def test_each_refusal_names_its_cause(hub, source, cause):
    with pytest.raises(CrfnerError, match=cause):
        load_embedding(f"hf:{source}")
