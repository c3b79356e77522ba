"""Input and output on a real S3 server: SeaweedFS on loopback."""

import collections
import contextlib
import http.client
import http.server
import json
import os
import select
import socket
import subprocess
import sys
import threading
import time

import polars as pl
import pyarrow.fs
import pyarrow.parquet
import pytest

KEY, SECRET = "test-key", "test-secret"


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def environment(port):
    """Credentials, region and endpoint are all given, so nothing looks for them elsewhere."""
    settings = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_REGION": "us-east-1"}
    return settings | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}", "PATH": os.environ["PATH"]}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, ports = tmp_path_factory.mktemp("seaweedfs"), free_ports(8)
    identity = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    flags = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    command = ["weed", "server", "-s3", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.config=s3.json"]
    command += ["-master.volumeSizeLimitMB=64", "-master.telemetry=false", "-volume.max=32", "-s3.port.iceberg=0"]
    command += [f"-{flag}={port}" for flag, port in zip(flags, ports, strict=True)]
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    endpoint = {"endpoint_override": f"http://127.0.0.1:{ports[0]}", "region": "us-east-1"}
    store = pyarrow.fs.S3FileSystem(access_key=KEY, secret_key=SECRET, allow_bucket_creation=True, **endpoint)
    with open(folder / "log", "w") as log, subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as process:
        try:
            for _ in range(120):
                with contextlib.suppress(OSError):
                    store.create_dir("data")
                    store.open_output_stream("data/ready").close()
                    break
                assert process.poll() is None, (folder / "log").read_text()
                time.sleep(0.5)
            yield ports[0], store
        finally:
            process.kill()


def upload(store, source, target):
    with store.open_output_stream(target, compression=None) as stream:
        stream.write(source.read_bytes())


def rows(store, output):
    assert store.get_file_info(f"{output}/_SUCCESS").is_file
    return pyarrow.parquet.read_table(f"{output}/scenes", filesystem=store).to_pylist()


def test_shards_read_and_write_a_bucket(entiflow, tmp_path, server):
    (port, store), options = server, {"env": environment(server[0])}
    entiflow.write_scenes("a.jsonl", 4000)
    pl.read_ndjson(tmp_path / "a.jsonl").with_columns(pl.col("image_id") + "b").write_parquet(tmp_path / "b.parquet")
    for name in ("a.jsonl", "b.parquet"):
        upload(store, tmp_path / name, f"data/in put/{name}")
    expected = entiflow.annotate("a.jsonl", "b.parquet")

    entiflow("annotate", "s3://data/in put/", "-o", "s3://data/out", "--shard", "1/2", **options)
    assert entiflow.json("status", "s3://data/out", **options)["missing_shards"] == ["0/2"]
    racing = [entiflow.start("annotate", "s3://data/in*/*.*", "-o", "s3://data/out", **options) for _ in range(2)]
    assert [process.wait() for process in racing] == [0, 0]
    assert rows(store, "data/out") == expected

    assert "a different input" in entiflow("annotate", "a.jsonl", "-o", "s3://data/out", code=1, **options)
    entiflow("annotate", "a.jsonl", "-o", "s3://data/out", "--overwrite", **options)
    assert rows(store, "data/out") == expected[:4000]
    assert "holds other data" in entiflow("annotate", "a.jsonl", "-o", "s3://data/in put", code=1, **options)
    wrong = environment(port) | {"AWS_SECRET_ACCESS_KEY": "wrong"}
    assert "s3://data/new" in entiflow("annotate", "a.jsonl", "-o", "s3://data/new", code=1, env=wrong)


FORKED = """
import entiflow, os, signal
def rows():
    return entiflow.read("s3://data/forked.jsonl").read_all().num_rows
assert rows() == 50
if os.fork() == 0:
    signal.alarm(60)
    os._exit(rows())
raise SystemExit(os.waitstatus_to_exitcode(os.wait()[1]))
"""


def test_python_reads_a_bucket_before_and_after_a_fork(entiflow, tmp_path, server):
    port, store = server
    entiflow.write_scenes("in.jsonl", 50)
    upload(store, tmp_path / "in.jsonl", "data/forked.jsonl")
    assert subprocess.run([sys.executable, "-c", FORKED], env=environment(port)).returncode == 50


def forward(listener, port, puts, linger):
    """Stands in front of the server, and goes away in the middle of an upload."""
    peers = {}
    while puts:
        for source in select.select([listener, *peers], [], [])[0]:
            if source is listener:
                client, upstream = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                peers |= {client: upstream, upstream: client}
            elif data := source.recv(1 << 16):
                peers[source].sendall(data)
                puts = max(0, puts - data.startswith(b"PUT "))
            else:
                del peers[source]
    linger.wait()
    for connection in (listener, *peers):
        connection.close()


@pytest.mark.parametrize("how", ["refuses", "hangs"])
def test_a_store_that_goes_away_loses_nothing(entiflow, server, how):
    (port, store), command = server, ["annotate", "in.jsonl", "-o", f"s3://data/{how}"]
    entiflow.write_scenes("in.jsonl", 15_000)
    listener, linger = socket.create_server(("127.0.0.1", 0)), threading.Event()
    threading.Thread(target=forward, args=(listener, port, 9, linger), daemon=True).start()
    if how == "refuses":
        linger.set()
    assert f"s3://data/{how}" in entiflow(*command, code=1, env=environment(listener.getsockname()[1]))
    linger.set()

    status = entiflow.json("status", f"s3://data/{how}", env=environment(port))
    assert 0 < status["parts_done"] < status["parts"]
    entiflow(*command, env=environment(port))
    assert rows(store, f"data/{how}") == entiflow.annotate("in.jsonl")


@contextlib.contextmanager
def answering(port, answer):
    """The environment of a store in which `answer` may give a status or a text in place of the server's answer."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            match answer(self.command, self.path):
                case int(status):
                    return self.send_error(status)
                case str(text):
                    self.send_response_only(200)
                    self.end_headers()
                    return self.wfile.write(text.encode())
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as upstream:
                upstream.request(self.command, self.path, body, dict(self.headers))
                response = upstream.getresponse()
                self.send_response_only(response.status)
                for name, value in response.getheaders():
                    if name.lower() != "transfer-encoding":
                        self.send_header(name, value)
                self.end_headers()
                self.wfile.write(response.read())

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as front:
        threading.Thread(target=front.serve_forever, daemon=True).start()
        yield environment(front.server_port)
        front.shutdown()


def test_passing_faults_are_retried(entiflow, server):
    """A conflict is no sign that the object exists, and a busy spell may outlast ten retries."""
    (port, store), requests = server, collections.defaultdict(list)
    entiflow.write_scenes("in.jsonl", 100)

    def answer(method, path):
        requests[method, path].append(time.monotonic())
        times = requests[method, path]
        if method == "PUT" and "/scenes/" in path and len(times) < 3:
            return 409
        if method == "PUT" and "/receipts/" in path and times[-1] - times[0] < 12:
            return 503

    with answering(port, answer) as env:
        entiflow("annotate", "in.jsonl", "-o", "s3://data/retried", env=env)
    assert rows(store, "data/retried") == entiflow.annotate("in.jsonl")


def test_hadoops_folder_markers_are_no_files(entiflow, tmp_path, server):
    port, store = server
    entiflow.write_scenes("in.jsonl", 3)
    pl.read_ndjson(tmp_path / "in.jsonl").write_parquet(tmp_path / "in.parquet")
    upload(store, tmp_path / "in.parquet", "data/spark/scenes.parquet/part-0.parquet")
    listing = "<ListBucketResult>{}</ListBucketResult>".format(
        "".join(
            f"<Contents><Key>spark/scenes.parquet/{name}</Key><Size>{size}</Size>"
            "<LastModified>2020-01-01T00:00:00Z</LastModified></Contents>"
            for name, size in [("", 0), ("part-0.parquet", (tmp_path / "in.parquet").stat().st_size)]
        )
    )
    with answering(port, lambda method, path: listing if "list-type" in path else None) as env:
        entiflow("annotate", "s3://data/spark", "-o", "out", env=env)
    assert len(entiflow.rows("out")) == 3
