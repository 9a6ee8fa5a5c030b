"""Downloading weights, from a stand-in for the hub on this machine."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import hf_hub_download
from runs import QUICK


class Handler(BaseHTTPRequestHandler):
    """Each model's name says how it is served. The hub sends a client on to a store, which has tags of its own."""

    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Range"], self.headers["Authorization"]))
        status, headers, body = self.answer(*self.path.split("/")[1:3])
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def answer(self, owner, model):
        weights = self.server.weights
        if model == "absent":
            return 404, {}, b""
        if owner == "lab":
            tags = {"X-Repo-Commit": "ab" * 20, "X-Linked-ETag": f'"{hashlib.sha256(weights).hexdigest()}"'}
            return 302, {"Location": f"/store/{model}"} | ({} if model == "short" else tags), b""
        first = len(self.server.requests) == 2
        start = int(self.headers["Range"][6:-1]) if self.headers["Range"] and model != "rangeless" else 0
        headers = {"ETag": f'"{"cd" * 32}"', "Content-Length": len(weights) - start}
        if start:
            headers["Content-Range"] = f"bytes {start}-{len(weights) - 1}/{len(weights)}"
        whole = (206 if start else 200, headers, weights[start:])
        return {
            "busy": (503, {}, b"") if first else whole,
            "broken": (*whole[:2], whole[2][:150_000]),
            "rangeless": (*whole[:2], whole[2][: 1000 if first else None]),
            "unannounced": (200, {}, weights[:-10]) if first else whole,
            "short": (416, {}, b"") if start else (200, {}, weights[:-10]),
            "corrupt": (200, headers, weights[:-4] + b"four"),
            "login": (200, {}, b"<html>Please sign in</html>"),
        }.get(model, whole)


@pytest.fixture(scope="module")
def server(mri, tiny, tmp_path_factory):
    run = tmp_path_factory.mktemp("hub") / "run"
    mri("fit", tiny, *QUICK, "--epochs", 1, "--report", 0, "--out", run)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.weights = (run / "best.safetensors").read_bytes()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def hub(server):
    server.requests = []
    return server


def fit(mri, tiny, hub, folder, name, out, status=0, **variables):
    variables = {
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}/",
        "HF_HUB_CACHE": "",
        "HF_HOME": str(folder),
        "HF_TOKEN": "",
        "HUGGING_FACE_HUB_TOKEN": "",
        "HF_TOKEN_PATH": "",
        "no_proxy": "127.0.0.1",
    } | variables
    return mri(
        "fit",
        tiny,
        *QUICK,
        "--epochs",
        1,
        "--report",
        0,
        "--weights",
        name,
        "--out",
        folder / out,
        status=status,
        env=variables,
    )


def test_weights_are_downloaded_once_into_the_hubs_cache(mri, tiny, hub, tmp_path):
    assert (
        "HF_HUB_OFFLINE is set" in fit(mri, tiny, hub, tmp_path, "lab/good", "a", status=1, HF_HUB_OFFLINE="1").stderr
    )
    assert hub.requests == []
    fit(mri, tiny, hub, tmp_path, "lab/good", "a")
    fit(mri, tiny, hub, tmp_path, "lab/good", "b")
    fit(mri, tiny, hub, tmp_path, "lab/good", "c", HF_HUB_OFFLINE="1")
    assert len(hub.requests) == 2
    with open(
        hf_hub_download("lab/good", "model.safetensors", cache_dir=tmp_path / "hub", local_files_only=True), "rb"
    ) as file:
        assert file.read() == hub.weights and "ab" * 20 in file.name


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("lab/absent", "404"),
        ("lab/short", "ends early"),
        ("lab/corrupt", "SHA-256"),
        ("lab/login", "not a safetensors"),
    ],
)
def test_weights_that_cannot_be_had_stop_the_run(mri, tiny, hub, tmp_path, name, cause):
    said = fit(mri, tiny, hub, tmp_path, name, "run", status=1).stderr
    assert name in said and cause in said and "--weights none" in said
    assert not any(file.is_file() for file in tmp_path.rglob("*"))


def cached(folder):
    (file,) = folder.glob("hub/*/snapshots/*/model.safetensors")
    return file


@pytest.mark.parametrize(
    ("model", "starts"), [("busy", []), ("broken", [150_000, 300_000]), ("rangeless", [1000]), ("unannounced", [-10])]
)
def test_a_download_goes_on_from_where_it_stopped(mri, tiny, hub, tmp_path, model, starts):
    fit(mri, tiny, hub, tmp_path, f"lab/{model}", "run")
    assert cached(tmp_path).read_bytes() == hub.weights
    ranges = [asked for path, asked, _ in hub.requests if asked and path.startswith("/store")]
    assert ranges == [f"bytes={start % len(hub.weights)}-" for start in starts]


@pytest.mark.parametrize("ending", [b"", b"four"], ids=["short", "changed"])
def test_a_damaged_file_in_the_cache_is_replaced(mri, tiny, hub, tmp_path, ending):
    fit(mri, tiny, hub, tmp_path, "lab/good", "a")
    cached(tmp_path).write_bytes(hub.weights[:-4] + ending)
    assert str(cached(tmp_path)) in fit(mri, tiny, hub, tmp_path, "lab/good", "b", status=1, HF_HUB_OFFLINE="1").stderr
    fit(mri, tiny, hub, tmp_path, "lab/good", "b")
    assert cached(tmp_path).read_bytes() == hub.weights


def test_the_token_file_is_read_under_a_home_with_a_tilde(mri, tiny, hub, tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models/token").write_text("made-up\n")
    fit(mri, tiny, hub, tmp_path, "lab/good", "a", HOME=str(tmp_path), HF_HOME="~/models")
    assert hub.requests[0][2] == "Bearer made-up" and cached(tmp_path / "models").exists()


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("timm/tf_efficientnet_b0.ns_jft_in1k", "timm/convnext_tiny.fb_in22k_ft_in1k"),
        ("facebook/dinov2-base", "facebook/dinov2-small"),
        ("timm/convnext_atto.d2_in1k", "is for --encoder convnext_atto"),
    ],
)
def test_a_network_that_cannot_be_run_is_refused_before_any_download(mri, tiny, hub, tmp_path, name, words):
    assert words in fit(mri, tiny, hub, tmp_path / "home", name, tmp_path / "run", status=1).stderr
    assert hub.requests == []
