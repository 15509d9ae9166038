"""Against moto's S3 server on loopback. Every URI names its endpoint, region and credentials."""

import io
import pickle
import re
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import fsspec
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from moto.server import DomainDispatcherApplication, ThreadedMotoServer

import scoresweep as ss
from scoresweep.cli import execute
from scoresweep.core.errors import InputError
from scoresweep.core.options import Events
from scoresweep.scan.scanner import Scanner
from tests.io.tables.lakehouse import figures, generated, iceberg_table
from tests.scan.reading import LABELS, SCORES, drain, read, says, select

pytestmark = pytest.mark.slow

KEY = "EXAMPLEKEYID"
SECRET = "made%2Fup-secret"


@pytest.fixture(scope="module")
def uri():
    """Fills a bucket, and returns a function from a path to its URI."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
        server.start()
        query = "scheme=http&region=us-east-1&endpoint_override={}:{}".format(
            *server.get_host_and_port()
        )

        def build(path, secret=SECRET):
            return f"s3://{KEY}:{secret}@{path}?{query}"

        store, _ = pyarrow.fs.FileSystem.from_uri(build("fraud") + "&allow_bucket_creation=true")
        store.create_dir("fraud")
        table = pa.table({"s": SCORES, "y": LABELS, "id": [1, 2, 3, 4]})
        for path in ("logs/day=2026-01-01", "logs/day=2026-01-02", "delta"):
            pq.write_table(table, f"fraud/{path}/a.parquet", filesystem=store)
        texts = {
            "logs/_SUCCESS": b"",
            "delta/_delta_log/0.json": b"{}",
            "cut.parquet": b"PAR1 and no more",
            "events.csv.gz": b"id\n2\n",
        }
        for path, content in texts.items():
            with store.open_output_stream(f"fraud/{path}") as stream:
                stream.write(content)
        yield build
        server.stop()


@pytest.mark.parametrize("path", ["fraud/logs", "fraud/logs/", "fraud/logs/*/*.parquet"])
def test_a_prefix_with_partitions(uri, path):
    rows = read([uri(path), uri("fraud/logs/day=2026-01-02/a.parquet")], where="day>2026-01-01")
    assert (rows.scores, rows.provenance.unread_files) == (SCORES, {"where": 1})
    assert rows.provenance.files == tuple(
        f"s3://fraud/logs/day=2026-01-0{day}/a.parquet" for day in (1, 2)
    )


def test_events_in_the_store_and_a_pickled_scan(uri):
    events = Events(uri("fraud/events.csv.gz"), "id")
    scan = Scanner(select(uri("fraud/logs"), events=events, repeated_keys="keep"))
    rows = drain(pickle.loads(pickle.dumps(scan)))
    assert rows.labels == [0, 1, 0, 0] * 2
    assert KEY not in repr(rows.provenance)
    assert "secret" not in repr(rows.provenance)


@pytest.mark.parametrize(
    ("path", "secret", "options", "words"),
    [
        ("fraud/absent.parquet", SECRET, {}, "no file or folder s3://fraud/absent.parquet"),
        ("absent/logs", SECRET, {}, "s3://absent/logs"),
        ("fraud/cut.parquet", SECRET, {}, "s3://fraud/cut.parquet is not a Parquet file"),
        ("fraud/delta", SECRET, {}, "Delta"),
        ("fraud/logs", SECRET, {"score": "p"}, "no column 'p' in s3://fraud/logs/day="),
        ("fraud/logs", SECRET, {"where": "s>5"}, "No rows of s3://fraud/logs"),
        ("fraud/logs", "made/up-secret", {}, "%2F"),
        ("fraud/logs", "up-secret?made", {}, "Percent-encode"),
        ("fraud/logs", "made up-secret", {}, "Cannot read s3://fraud/logs"),
        ("fraud/logs/a b?.parquet", SECRET, {}, "s3://fraud/logs/a b?.parquet"),
    ],
)
def test_no_message_shows_a_credential(uri, path, secret, options, words):
    source = uri(path, secret)
    with pytest.raises(InputError) as caught:
        read(source, **options)
    says(str(caught.value), words)
    printed = "".join(traceback.format_exception(caught.value))
    assert KEY not in printed
    assert "up-secret" not in printed


@pytest.mark.parametrize(
    ("flags", "code"),
    [("", 0), ("--json", 0), ("--save {}", 0), ("--report {}", 0), ("--save {}/x", 2)],
)
def test_no_output_shows_a_credential(uri, capsys, tmp_path, flags, code):
    output = tmp_path / ("a.html" if "report" in flags else "a.parquet")
    events = ["--events", uri("fraud/events.csv.gz"), "--key", "id", "--repeated-keys", "keep"]
    more = [flag.format(output) for flag in flags.split()]
    assert execute(["eval", uri("fraud/logs"), "--score", "s", *events, *more]) == code
    written = "".join(capsys.readouterr()).encode()
    written += output.read_bytes() if flags.endswith("{}") else b""
    assert written
    assert KEY.encode() not in written
    assert b"up-secret" not in written


ODD_KEYS = ["a b", "Zürich", "ts=12%3A00", "a+b", "a#b", "run[1]", "x:y@z", "100%", "why?"]


@pytest.mark.parametrize("key", ODD_KEYS)
def test_any_key_is_written_read_and_loaded_as_typed(uri, key):
    result = ss.evaluate(score=SCORES, label=LABELS)
    result.save(saved := uri(f"fraud/saved/{key}/a.parquet"))
    store, _ = pyarrow.fs.FileSystem.from_uri(uri("fraud"))
    assert store.get_file_info(f"fraud/saved/{key}/a.parquet").is_file
    assert ss.load(saved).curve() == result.curve()
    for source in (saved, uri(f"fraud/saved/{key}"), uri(f"fraud/saved/{key}/*.parquet")):
        rows = read(source, score="score", label="positive_rows")
        assert rows.provenance.files == (f"s3://fraud/saved/{key}/a.parquet",)


@pytest.mark.parametrize(
    ("path", "files"),
    [("day=2026-01-0[2-9]/", 1), ("day=2026-01-0?/a.parquet", 2), ("day%3D2026-01-01", 1)],
)
def test_globs_escapes_and_hadoops_scheme(uri, path, files):
    source = uri(f"fraud/logs/{path}")
    assert read([source, source.replace("s3:", "s3a:")]).scores == SCORES * files


def test_outputs_of_commands(uri, capsys, tmp_path):
    outputs = {"--curve": "c.csv", "--save": "s.parquet", "--report": "r.html"}
    flags = [word for flag, name in outputs.items() for word in (flag, uri(f"fraud/out/{name}"))]
    for _ in range(2):  # The second run replaces the first one's outputs.
        assert execute(["eval", uri("fraud/logs"), "--score", "s", "--label", "y", *flags]) == 0
    out = capsys.readouterr().out
    assert "Wrote s3://fraud/out/c.csv\n" in out
    assert KEY not in out
    store, _ = pyarrow.fs.FileSystem.from_uri(uri("fraud"))
    listed = store.get_file_info(pyarrow.fs.FileSelector("fraud/out"))
    assert sorted(info.base_name for info in listed) == sorted(outputs.values())
    with store.open_input_stream("fraud/out/r.html") as page:
        assert page.metadata()["Content-Type"] == b"text/html"
    local = (tmp_path / "a b.parquet").as_uri()
    assert execute(["merge", uri("fraud/out/s.parquet"), "--save", local]) == 0
    assert ss.load(local).rows == ss.load(tmp_path / "a b.parquet").rows == 8


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("eval fraud/logs --save fraud/logs/new.parquet", "next run"),
        ("eval fraud/cut.parquet --save fraud/cut.parquet", "also an input"),
        ("eval fraud/cut.parquet --save fraud/logs", "is a folder"),
        ("eval fraud/logs --save fraud/delta/a.parquet", "not a saved sweep"),
        ("eval fraud/logs --curve fraud/cut.parquet", "not a curve"),
        ("eval fraud/cut.parquet --save absent/a.parquet", "bucket does not exist"),
        ("eval fraud/cut.parquet --curve fraud/a.xlsx", ".parquet or .csv"),
        ("merge fraud/absent.parquet", "no file s3://fraud/absent.parquet"),
        ("merge fraud/cut.parquet", "s3://fraud/cut.parquet as a saved sweep"),
    ],
)
def test_bad_outputs_and_sweeps(uri, capsys, line, words):
    arguments = [uri(word) if "/" in word else word for word in line.split()]
    if arguments[0] == "eval":
        arguments += ["--score", "s", "--label", "y"]
    assert execute(arguments) == 2
    says(message := capsys.readouterr().err, words)
    assert KEY not in message


@pytest.fixture
def failing(uri, monkeypatch):
    """Returns a function that makes the server answer some requests with a status."""
    serve = DomainDispatcherApplication.__call__

    def fail(status, when):
        def answer(self, request, start):
            if not when(f"{request['REQUEST_METHOD']} {request['QUERY_STRING']}"):
                return serve(self, request, start)
            request["wsgi.input"].read(int(request.get("CONTENT_LENGTH") or 0))
            start(f"{status} No", [("Content-Length", "0")])
            return []

        monkeypatch.setattr(DomainDispatcherApplication, "__call__", answer)

    monkeypatch.setenv("AWS_RETRY_MODE", "standard")
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    return fail


@pytest.mark.parametrize(
    ("method", "status", "code"),
    [("HEAD", 503, 3), ("GET", 500, 3), ("GET", 429, 3), ("HEAD", 403, 2), ("GET", 403, 2)],
)
def test_a_busy_store_is_not_bad_input(uri, failing, capsys, method, status, code):
    failing(status, lambda request: request.startswith(method))
    source = uri("fraud/logs/day=2026-01-01/a.parquet")
    for line in (["eval", source, "--score", "s", "--label", "y"], ["merge", source]):
        assert execute(line) == code
        says(message := capsys.readouterr().err, "Cannot read s3://fraud/logs/")
        assert "damaged" not in message


@pytest.mark.parametrize("step", ["PUT", "POST upload"])
def test_a_failed_upload_leaves_the_older_output(uri, failing, step):
    ss.evaluate(score=SCORES, label=LABELS).save(saved := uri("fraud/kept.parquet"))
    failing(503, lambda request: request.startswith(step))
    with pytest.raises(ss.ResourceError, match=r"Cannot write s3://fraud/kept\.parquet"):
        ss.evaluate(score=SCORES * 2, label=LABELS * 2).save(saved)
    assert ss.load(saved).rows == 4


def test_another_store_gets_an_output_by_way_of_a_draft():
    ss.evaluate(score=SCORES, label=LABELS).save("fsspec+memory:///a.parquet")
    assert ss.load("fsspec+memory:///a.parquet").roc_auc == 0.75
    assert fsspec.filesystem("memory").ls("/", detail=False) == ["/a.parquet"]


@pytest.fixture
def azure():
    """Serves one Parquet file at any path, but for the statuses that a blob's name starts with."""
    pq.write_table(pa.table({"s": SCORES, "y": LABELS}), sink := io.BytesIO())
    data, day = sink.getvalue(), "Thu, 01 Jan 2026 00:00:00 GMT"

    class Blobs(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.answer(200, len(data))

        def do_GET(self):
            if "comp=list" in self.path:
                name = re.search("prefix=([^&]*)", self.path)[1]
                size = f"<Content-Length>9</Content-Length><Last-Modified>{day}</Last-Modified>"
                blob = f"<Blob><Name>{name}</Name><Properties>{size}</Properties></Blob>"
                if not name.endswith(".parquet"):
                    blob = ""
                text = f"<EnumerationResults><Blobs>{blob}</Blobs></EnumerationResults>"
                self.answer(200, len(text))
                return self.wfile.write(text.encode())
            if status := re.search(r"/(\d{3})\.parquet", self.path):
                return self.answer(int(status[1]), 0)
            first, last = map(int, re.findall(r"\d+", self.headers["x-ms-range"]))
            part = data[first : last + 1]
            self.answer(206, len(part), f"bytes {first}-{first + len(part) - 1}/{len(data)}")
            return self.wfile.write(part)

        def answer(self, status, length, part=None):
            self.send_response(status)
            headers = {"Content-Length": length, "Content-Range": part, "retry-after-ms": 1}
            headers |= {"ETag": '"1"', "Last-Modified": day, "x-ms-creation-time": day}
            headers |= {"Content-Type": "application/xml" if status == 200 else None}
            headers |= {"x-ms-blob-type": "BlockBlob", "x-ms-server-encrypted": "false"}
            for name, value in headers.items():
                if value is not None:
                    self.send_header(name, value)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Blobs) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        host = f"127.0.0.1:{server.server_port}"
        query = "enable_tls=false&credential_kind=anonymous"
        yield lambda account, name: f"abfs://{account}@{host}/logs/{name}.parquet?{query}"
        server.shutdown()


def test_two_azure_accounts_hold_two_files(azure):
    assert read([azure("one", "a"), azure("two", "a"), azure("one", "a")]).scores == SCORES * 2


@pytest.mark.parametrize(("status", "error"), [(503, ss.ResourceError), (403, InputError)])
def test_azures_failures_are_not_damage(azure, status, error):
    with pytest.raises(error, match=f"Cannot read abfs://.*{status}"):
        read(azure("one", status))


def endpoint(uri):
    return "http://" + uri("fraud").rpartition("=")[2]


def test_a_delta_table_in_the_store(uri):
    options = {"aws_access_key_id": KEY, "aws_secret_access_key": "s", "aws_region": "us-east-1"}
    options |= {"aws_endpoint": endpoint(uri), "aws_allow_http": "true"}
    path = "s3://fraud/tables/delta"
    write_deltalake(path, generated(), partition_by=["shop"], storage_options=options)
    DeltaTable(path, storage_options=options).delete("id < 100")
    assert figures(uri("fraud/tables/delta")) == figures(generated()[100:])
    assert read(uri("fraud/tables/delta")).provenance.files == (path,)


def test_a_delta_table_at_the_environments_endpoint(uri, monkeypatch):
    options = {"aws_access_key_id": KEY, "aws_secret_access_key": "s", "aws_region": "us-east-1"}
    path = "s3://fraud/tables/by_environment"
    store = {"aws_endpoint": endpoint(uri), "aws_allow_http": "true"}
    write_deltalake(path, generated(), storage_options=options | store)
    for name, value in options.items():
        monkeypatch.setenv(name.upper(), value)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint(uri))
    assert figures(f"{path}?region=us-east-1") == figures(generated())


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_an_iceberg_table_in_the_store(uri):
    settings = {"s3.access-key-id": KEY, "s3.secret-access-key": "s", "s3.region": "us-east-1"}
    settings |= {"s3.endpoint": endpoint(uri), "py-io-impl": "pyiceberg.io.pyarrow.PyArrowFileIO"}
    table = iceberg_table(None, generated().schema, "s3://fraud/tables", **settings)
    table.append(generated())
    table.delete("id < 100")
    assert figures(uri(table.metadata_location.removeprefix("s3://"))) == figures(generated()[100:])


def test_an_object_replaced_by_one_of_its_size(uri):
    store, path = pyarrow.fs.FileSystem.from_uri(uri("fraud/replaced.parquet"))
    pq.write_table(pa.table({"s": SCORES, "y": LABELS}), path, filesystem=store, compression=None)
    scan = Scanner(select(uri(path)))
    other = pa.table({"s": SCORES[::-1], "y": LABELS})
    pq.write_table(other, path, filesystem=store, compression=None)
    with pytest.raises(InputError, match="changed while it was being read"):
        drain(scan)


def test_a_jobs_history_in_the_store(uri, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pq.write_table(pa.table({"s": SCORES, "y": LABELS, "day": ["2026-01-01"] * 4}), "log.parquet")
    (tmp_path / "job.toml").write_text(
        'source = "log.parquet"\nscore = "s"\nlabel = "y"\ntime = "day"\nrequire = ["rows >= 5"]\n'
        f'history = "{uri("fraud/runs/")}"\n'
    )
    for day in ("2026-01-02", "2026-01-04", "2026-01-03", "2026-01-04"):
        (check,) = ss.run("job.toml", as_of=day).to_dict()["requirements"]
    assert (check["failing_since"], check["failing_runs"]) == ("2026-01-02", 3)
    store, path = pyarrow.fs.FileSystem.from_uri(uri("fraud/runs"))
    runs = pq.read_table(path, filesystem=store, filters=[("metric", "=", "rows")])
    assert runs["value"].to_pylist() == [4, 4, 4]
    assert not any(KEY in page.read_text() for page in (tmp_path / "out").glob("[a-z]*"))
