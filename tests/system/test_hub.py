"""Downloading the vision model, from a stand-in for the hub on loopback."""

import http.server
import threading

import pytest

PINNED = "google/owlvit-base-patch32/resolve/cbc355fb364588351c5d51c7f74465e8e7ec6f72"


@pytest.fixture
def hub(entiflow, tmp_path):
    """Runs a job that needs the model, against a hub that gives these answers. Returns its error and the requests."""

    def run(answers, *options, **env):
        requests = []

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                status, body = answers[min(len(requests), len(answers) - 1)]
                requests.append(self.path)
                self.send_response(status)
                self.send_header("Retry-After", "0")
                self.end_headers()
                self.wfile.write(body)

        with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            env |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path / "home")}
            said = entiflow("annotate", "in.jsonl", "--images", ".", "-o", "out", *options, code=1, env=env)
            server.shutdown()
        return said, requests

    entiflow.write_scenes("in.jsonl", 1)
    (tmp_path / "other.toml").write_text('[pictures]\nvision = "someone/model"')
    return run


def files(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file())


def test_only_the_pinned_files_are_kept(hub, tmp_path):
    said, requests = hub([(429, b""), (503, b""), (200, b"{}")])
    assert "not the file that the model was trained with" in said and requests == [f"/{PINNED}/config.json"] * 3
    assert "a web page" in hub([(200, b"<!DOCTYPE html><title>Sign in</title>")], "--pipeline", "other.toml")[0]
    assert files(tmp_path / "home") == []


def test_the_hubs_own_cache_and_offline_mode(hub, tmp_path):
    said, requests = hub([(200, b"{}")], HF_HUB_OFFLINE="1")
    assert "HF_HUB_OFFLINE is set" in said and not requests

    repository = tmp_path / "home/hub/models--someone--model"
    (repository / "snapshots/abc").mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("abc")
    for name in ("config.json", "merges.txt", "model.safetensors"):
        (repository / "snapshots/abc" / name).write_text("{}")
    said, requests = hub([(200, b"{}")], "--pipeline", "other.toml")
    assert "snapshots/abc/config.json" in said and not requests
