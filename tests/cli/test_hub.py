"""Downloading weights, from a stand-in for the hub on this machine."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import hf_hub_download
from runs import QUICK


@pytest.fixture(scope="module")
def hub(mri, tiny, tmp_path_factory):
    run = tmp_path_factory.mktemp("hub") / "run"
    mri("fit", tiny, *QUICK, "--epochs", 1, "--report", 0, "--out", run)
    weights = (run / "best.safetensors").read_bytes()
    answers = {
        "/lab/good/resolve/main/model.safetensors": (
            302,
            {"Location": "/storage", "X-Repo-Commit": "ab" * 20, "X-Linked-ETag": f'"{"cd" * 32}"'},
            b"",
        ),
        "/storage": (200, {}, weights),
        "/lab/cut/resolve/main/model.safetensors": (200, {"Content-Length": len(weights)}, weights[:1000]),
        "/lab/login/resolve/main/model.safetensors": (200, {}, b"<html>Please sign in</html>"),
    }

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            status, headers, body = answers.get(self.path, (404, {}, b""))
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.weights = [], weights
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def fit(mri, tiny, hub, folder, name, out, status=0, **variables):
    variables |= {
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}/",
        "HF_HUB_CACHE": "",
        "HF_HOME": str(folder),
        "HF_TOKEN": "",
        "no_proxy": "127.0.0.1",
    }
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
    hub.requests.clear()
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
    ("name", "cause"), [("lab/absent", "404"), ("lab/cut", "bytes"), ("lab/login", "not a safetensors")]
)
def test_weights_that_cannot_be_had_stop_the_run(mri, tiny, hub, tmp_path, name, cause):
    said = fit(mri, tiny, hub, tmp_path, name, "run", status=1).stderr
    assert name in said and cause in said and "--weights none" in said
    assert not any(file.is_file() for file in tmp_path.rglob("*"))
