"""Weights from a stand-in for the hub, on loopback."""

import hashlib
import json
import os
import pwd
import select
import shutil
import socket
import ssl
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import huggingface_hub
import numpy as np
import pytest
from conftest import picture_folder
from test_backbones import small_network

from benchmark.harness import SORTAL

EMBED = ["embed", "pictures", "--features", "hf:some/network", "-o"]


class Handler(BaseHTTPRequestHandler):
    def parse_request(self):
        is_valid = super().parse_request()
        self.server.requests.append((self.command, self.path, self.headers["Authorization"]))
        return is_valid

    def answer(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass

    @property
    def file(self):
        return Path("weights", Path(self.path).name)


class Hub(Handler):
    def do_HEAD(self):
        self.send_response(200 if self.file.exists() else 404)
        self.send_header("ETag", f'"{self.server.etag_prefix}{self.file.stem}"')
        self.send_header("X-Repo-Commit", self.server.commit)
        self.send_header("Content-Length", str(self.file.stat().st_size if self.file.exists() else 0))
        if not self.file.exists():
            self.send_header("X-Error-Code", "EntryNotFound")
        self.end_headers()

    def do_GET(self):
        body = self.file.read_bytes()
        fault = self.server.faults.pop(0) if self.path.endswith(".safetensors") and self.server.faults else None
        self.server.bodies += self.path.endswith(".safetensors")
        self.send_response(403 if fault == "error page" else 200)
        if fault in [None, "dropped", "stalled", "slow"]:
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(b"<h1>No</h1>" if fault == "error page" else body[:5000])
        if fault == "stalled":
            self.server.has_stalled.set()
            self.server.may_go_on.wait()
        if fault in [None, "stalled"]:
            self.wfile.write(body[5000:])
        if fault == "slow":
            for part in np.array_split(np.frombuffer(body[5000:], np.uint8), 15):
                time.sleep(0.2)
                self.wfile.write(part.tobytes())


class RedirectingHub(Handler):
    """The repository was renamed, and its files are on a CDN."""

    def do_HEAD(self):
        if self.path.startswith("/some/"):
            self.answer(307, {"Location": self.path.replace("/some/", "/renamed/")})
        elif self.file.exists():
            described = {"X-Repo-Commit": self.server.commit, "X-Linked-Etag": f'"{self.file.stem}"'}
            self.answer(302, {"Location": f"{self.server.cdn}/{self.file.name}", **described})
        else:
            self.answer(404, {})


class BreakingHub(Hub):
    """Takes ranges, and never sends more than a third of a file."""

    def do_GET(self):
        body = self.file.read_bytes()
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").removesuffix("-"))
        headers = {"Accept-Ranges": "bytes", "Content-Length": len(body) - start}
        if start:
            headers["Content-Range"] = f"bytes {start}-{len(body) - 1}/{len(body)}"
        self.answer(206 if start else 200, headers)
        self.wfile.write(body[start : start + len(body) // 3])


class BusyHub(Hub):
    def do_HEAD(self):
        if len(self.server.requests) <= 2:
            self.answer(503, {})
        else:
            super().do_HEAD()


class VersionedHub(Handler):
    """Keeps each commit in a folder of `commits`, and states hashes as the real hub does."""

    def do_HEAD(self):
        revision, name = map(unquote, self.path.split("/")[-2:])
        commit = self.server.refs.get(revision, revision)
        file = Path("commits", commit, name)
        self.server.refs |= self.server.pushes
        if not file.parent.exists():
            return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        if not file.exists():
            return self.answer(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        body = file.read_bytes()
        if name.endswith(".json"):
            etag = hashlib.sha1(b"blob %d\0" % len(body) + body).hexdigest()
        else:
            etag = hashlib.sha256(body).hexdigest()
        self.answer(200, {"X-Repo-Commit": commit, "ETag": f'"{etag}"', "Content-Length": len(body)})
        return body

    def do_GET(self):
        body = self.do_HEAD()
        is_faulty = self.path.endswith(".safetensors") and self.server.faults and self.server.faults.pop()
        self.wfile.write(flipped(body) if is_faulty else body)


def flipped(weights):
    return weights[:-3] + bytes([weights[-3] ^ 1]) + weights[-2:]


class Proxy(Hub):
    """Answers plain requests itself, and tunnels to loopback."""

    def do_CONNECT(self):
        with socket.create_connection(("127.0.0.1", urlsplit(f"//{self.path}").port)) as target:
            self.answer(200, {})
            other = {self.connection: target, target: self.connection}
            while True:
                source = select.select(other, [], [])[0][0]
                data = source.recv(1 << 16)
                if not data:
                    return
                other[source].sendall(data)


@pytest.fixture
def serve():
    def start(handler, tls=None):
        server = servers.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), handler))
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        server.faults, server.bodies, server.requests = [], 0, []
        server.commit, server.etag_prefix = "0" * 40, ""
        server.has_stalled, server.may_go_on = threading.Event(), threading.Event()
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        servers.callback(server.shutdown)
        servers.callback(server.may_go_on.set)
        return server

    with ExitStack() as servers:
        yield start


@pytest.fixture
def hub(sortal, serve, monkeypatch):
    small_network("resnet").save_pretrained("weights")
    sortal("embed", picture_folder("pictures", per_class=1), "--features", "weights", "-o", "expected.npy")
    server = serve(Hub)
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("HF_HOME", "home")
    monkeypatch.setenv("HF_HUB_CACHE", "cache")
    for name in ["HF_TOKEN", "HF_TOKEN_PATH", "HUGGING_FACE_HUB_TOKEN", "HF_HUB_DOWNLOAD_TIMEOUT"]:
        monkeypatch.delenv(name, raising=False)
    for name in ["http_proxy", "https_proxy", "all_proxy", "no_proxy"]:
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    return server


@pytest.fixture
def secure_hub(hub, serve, monkeypatch):
    """A hub whose certificate is authorities/own.pem, which nothing trusts."""
    Path("authorities").mkdir()
    command = (
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out authorities/own.pem -subj /CN=hub"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
    )
    subprocess.run(command.split(), check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("authorities/own.pem", "key.pem")
    server = serve(Hub, tls)
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.delenv("SSL_CERT_DIR", raising=False)
    return server


OLD, NEW = "a" * 40, "b" * 40
REPOSITORY = Path("cache/models--some--network")


@pytest.fixture
def versions(sortal, hub, serve, monkeypatch):
    """A hub whose main branch is at OLD, which gives expected.npy. NEW gives new.npy, and shares no file with it."""
    shutil.copytree("weights", f"commits/{OLD}")
    small_network("vit").save_pretrained(f"commits/{NEW}")
    Path(f"commits/{NEW}/processor_config.json").write_text(json.dumps({"image_processor": {"image_mean": 0.1}}))
    sortal("embed", "pictures", "--features", f"commits/{NEW}", "-o", "new.npy")
    server = serve(VersionedHub)
    server.refs, server.pushes = {"main": OLD, "refs/pr/1": NEW}, {}
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    return server


def hub_download(server, file, **options):
    options |= {"cache_dir": "cache", "endpoint": server.url, "token": False}
    return Path(huggingface_hub.hf_hub_download("some/network", file, **options))


def embed_at(revision):
    return ["embed", "pictures", "--features", f"hf:some/network@{revision}", "-o"]


def assert_right(name, expected="expected.npy"):
    np.testing.assert_array_equal(np.load(name), np.load(expected))


@pytest.mark.parametrize("fault", ["dropped", "closed without a length", "error page"])
def test_a_failed_download_is_not_kept(sortal, hub, fault):
    hub.faults = [fault]
    assert "cannot download model.safetensors" in sortal.fails(*EMBED, "out.npy")
    assert "not in the cache" in sortal.fails(*EMBED, "out.npy", env={"HF_HUB_OFFLINE": "1"})
    sortal(*EMBED, "out.npy")
    assert_right("out.npy")


def test_a_killed_download_and_a_cut_file_in_the_cache_are_fetched_again(sortal, hub):
    hub.faults = ["stalled"]
    with subprocess.Popen([SORTAL, *EMBED, "out.npy"]) as process:
        assert hub.has_stalled.wait(60)
        process.kill()
    sortal(*EMBED, "out.npy")
    (cached,) = Path("cache").rglob("model.safetensors")
    cached.write_bytes(cached.read_bytes()[:-9])
    sortal(*EMBED, "again.npy")
    assert_right("out.npy")
    assert_right("again.npy")


def test_a_second_run_waits_for_a_slow_download(hub):
    hub.faults = ["stalled"]
    with subprocess.Popen([SORTAL, *EMBED, "first.npy"]) as first:
        assert hub.has_stalled.wait(60)
        with subprocess.Popen([SORTAL, *EMBED, "second.npy"]) as second:
            # Longer than the 10 seconds that are usual for locks and timeouts.
            time.sleep(11)
            hub.may_go_on.set()
    assert (first.returncode, second.returncode, hub.bodies) == (0, 0, 1)
    assert_right("first.npy")
    assert_right("second.npy")


@pytest.mark.parametrize("source", ["variable", "file"])
def test_the_token_goes_to_the_hub_and_not_to_its_cdn(sortal, hub, serve, source):
    front = serve(RedirectingHub)
    front.cdn = hub.url
    Path("home").mkdir()
    Path("home/token").write_text("from-file\n")
    sortal(*EMBED, "out.npy", env={"HF_ENDPOINT": front.url, "HF_TOKEN": "from-variable" * (source == "variable")})
    assert_right("out.npy")
    assert any(path.startswith("/renamed/") for _, path, _ in front.requests)
    assert {token for *_, token in front.requests} == {f"Bearer from-{source}"}
    assert {token for *_, token in hub.requests} == {None}


def test_a_stall_times_out_and_a_slow_download_does_not(sortal, hub):
    hub.faults = ["stalled", "slow"]
    impatient = {"HF_HUB_DOWNLOAD_TIMEOUT": "2"}
    assert "timed out" in sortal.fails(*EMBED, "out.npy", env=impatient, timeout=30)
    sortal(*EMBED, "out.npy", env=impatient)
    assert_right("out.npy")


def test_a_silent_server_times_out(sortal, hub):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}", "HF_HUB_ETAG_TIMEOUT": "0.2"}
        assert "timed out" in sortal.fails(*EMBED, "out.npy", env=env, timeout=20)


def test_timeouts_may_be_huge(sortal, hub):
    sortal(*EMBED, "out.npy", env={"HF_HUB_ETAG_TIMEOUT": "1500000000", "HF_HUB_DOWNLOAD_TIMEOUT": "9" * 30})
    assert_right("out.npy")


@pytest.mark.parametrize("handler", [BreakingHub, BusyHub])
def test_a_download_outlasts_passing_faults(sortal, hub, serve, handler):
    sortal(*EMBED, "out.npy", env={"HF_ENDPOINT": serve(handler).url})
    assert_right("out.npy")


@pytest.mark.parametrize("header", ["commit", "etag_prefix"])
def test_a_header_that_is_no_file_name_is_refused(sortal, hub, header):
    setattr(hub, header, "../outside")
    assert "invalid" in sortal.fails(*EMBED, "out.npy")
    assert not list(Path().rglob("outside*"))


@pytest.mark.parametrize(
    ("variable", "no_proxy", "is_used"),
    [
        ("HTTP_PROXY", "", True),
        ("all_proxy", "localhost", True),
        ("HTTPS_PROXY", "", False),
        ("http_proxy", "localhost, 127.0.0.1", False),
        ("HTTP_PROXY", "127.0.0.0/8", False),
    ],
)
def test_a_proxy_is_used_where_the_variables_say(sortal, hub, serve, variable, no_proxy, is_used):
    proxy = serve(Proxy)
    sortal(*EMBED, "out.npy", env={variable: proxy.url, "NO_PROXY": no_proxy})
    assert_right("out.npy")
    assert (bool(proxy.requests), bool(hub.requests)) == (is_used, not is_used)


@pytest.mark.parametrize("trust", [{"SSL_CERT_FILE": "authorities/own.pem"}, {"SSL_CERT_DIR": "authorities"}])
def test_a_certificate_is_trusted_only_when_named(sortal, secure_hub, trust):
    assert "certificate" in sortal.fails(*EMBED, "out.npy")
    assert not secure_hub.requests
    sortal(*EMBED, "out.npy", env=trust)
    assert_right("out.npy")


def test_tls_is_tunnelled_through_a_proxy(sortal, secure_hub, serve):
    proxy = serve(Proxy)
    env = {"HTTPS_PROXY": proxy.url, "SSL_CERT_FILE": "authorities/own.pem", "HF_TOKEN": "secret"}
    sortal(*EMBED, "out.npy", env=env)
    assert_right("out.npy")
    assert set(proxy.requests) == {("CONNECT", urlsplit(secure_hub.url).netloc, None)}


@pytest.mark.parametrize("has_links", [True, False])
def test_huggingface_hub_reads_what_sortal_cached(sortal, hub, has_links):
    sortal(*EMBED, "out.npy", env={"HF_HUB_DISABLE_SYMLINKS": str(not has_links)})
    for file in ["config.json", "model.safetensors"]:
        path = Path(huggingface_hub.hf_hub_download("some/network", file, cache_dir="cache", local_files_only=True))
        assert path.read_bytes() == Path("weights", file).read_bytes()
        assert path.is_symlink() == has_links
    absent = huggingface_hub.try_to_load_from_cache("some/network", "preprocessor_config.json", cache_dir="cache")
    assert absent is huggingface_hub._CACHED_NO_EXIST
    scan = huggingface_hub.scan_cache_dir("cache")
    assert not scan.warnings and [repository.nb_files for repository in scan.repos] == [2]


def test_sortal_reads_what_huggingface_hub_cached_without_a_request(sortal, hub):
    options = {"cache_dir": "cache", "endpoint": hub.url, "token": False}
    for file in ["config.json", "model.safetensors"]:
        huggingface_hub.hf_hub_download("some/network", file, **options)
    for file in ["processor_config.json", "preprocessor_config.json"]:
        with pytest.raises(huggingface_hub.errors.EntryNotFoundError):
            huggingface_hub.hf_hub_download("some/network", file, **options)
    hub.requests.clear()
    sortal(*EMBED, "out.npy")
    assert_right("out.npy")
    assert not hub.requests


@pytest.mark.parametrize(
    ("env", "folder"),
    [
        ({"HF_HOME": "~/own"}, "user/own/hub"),
        ({"XDG_CACHE_HOME": "caches"}, "caches/huggingface/hub"),
        ({}, "user/.cache/huggingface/hub"),
    ],
)
def test_the_cache_is_where_huggingface_hub_has_it(sortal, hub, monkeypatch, env, folder):
    for name in ["HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HOME", "XDG_CACHE_HOME"]:
        monkeypatch.delenv(name, raising=False)
    sortal(*EMBED, "out.npy", env={"HOME": str(Path("user").absolute()), **env})
    assert Path(folder, "models--some--network/refs/main").read_text() == hub.commit


def test_without_home_the_cache_is_that_of_the_password_database(sortal, hub, monkeypatch):
    for name in ["HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HOME", "XDG_CACHE_HOME", "HOME"]:
        monkeypatch.delenv(name, raising=False)
    script = "from huggingface_hub import constants; print(constants.HF_HUB_CACHE)"
    expected = subprocess.check_output([sys.executable, "-c", script], text=True).strip()
    # Offline, nothing is written to the real home.
    assert f"({expected}/models--some--network)" in sortal.fails(*EMBED, "out.npy", env={"HF_HUB_OFFLINE": "1"})


def test_a_user_with_no_home_at_all_is_asked_for_a_folder(sortal, hub, monkeypatch):
    for name in ["HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HOME", "XDG_CACHE_HOME", "HOME"]:
        monkeypatch.delenv(name, raising=False)
    stranger = ["unshare", f"--map-user={min(set(range(2000, 9000)) - {user.pw_uid for user in pwd.getpwall()})}"]
    if not shutil.which("unshare") or subprocess.run([*stranger, "true"]).returncode:
        pytest.skip("this machine allows no user namespace")
    done = subprocess.run([*stranger, SORTAL, *EMBED, "out.npy"], capture_output=True, text=True)
    assert done.returncode == 2 and "set HF_HOME" in done.stderr and not hub.requests
    subprocess.run([*stranger, SORTAL, *EMBED, "out.npy"], env=os.environ | {"HF_HOME": "home"}, check=True)
    assert_right("out.npy")


def test_cached_weights_need_no_certificates_and_no_request(sortal, secure_hub):
    sortal(*EMBED, "out.npy", env={"SSL_CERT_FILE": "authorities/own.pem"})
    secure_hub.requests.clear()
    sortal(*EMBED, "again.npy", env={"SSL_CERT_FILE": "nowhere", "SSL_CERT_DIR": "nowhere"})
    assert_right("again.npy")
    assert not secure_hub.requests


def test_cached_settings_serve_when_the_hub_cannot_be_asked_for_a_processor(sortal, versions, secure_hub):
    Path(f"commits/{OLD}/preprocessor_config.json").write_text('{"image_mean": 0.2}')
    sortal("embed", "pictures", "--features", f"commits/{OLD}", "-o", "own.npy")
    for file in ["config.json", "model.safetensors"]:
        hub_download(versions, file)
    assert "processor_config.json" in sortal.fails(*EMBED, "out.npy", env={"HF_HUB_OFFLINE": "1"})
    hub_download(versions, "preprocessor_config.json")
    for env in [{"HF_HUB_OFFLINE": "1"}, {"HF_ENDPOINT": secure_hub.url, "SSL_CERT_FILE": "nowhere"}]:
        sortal(*EMBED, "out.npy", env=env)
        assert_right("out.npy", "own.npy")


def test_a_stalled_download_gives_up_its_lock(sortal, hub):
    hub.faults = ["stalled"]
    with subprocess.Popen([SORTAL, *EMBED, "first.npy"], env=os.environ | {"HF_HUB_DOWNLOAD_TIMEOUT": "2"}) as first:
        assert hub.has_stalled.wait(60)
        sortal(*EMBED, "second.npy", timeout=30)
    assert first.returncode == 2
    assert_right("second.npy")


@pytest.mark.parametrize("name", ["dinov2-small", "resnet18", "resnet50", "vit-base", None])
def test_the_named_networks_are_pinned(sortal, versions, name):
    command = ["embed", "pictures", *(["--features", name] if name else []), "-o", "out.npy"]
    assert "404" in sortal.fails(*command)
    _, owner, repository, _, commit, _ = versions.requests[0][1].split("/")
    assert huggingface_hub.file_download.REGEX_COMMIT_HASH.fullmatch(commit)
    shutil.copytree("weights", f"commits/{commit}")
    sortal(*command)
    assert_right("out.npy")
    assert not list(Path("cache").rglob("refs"))
    options = {"revision": commit, "cache_dir": "cache", "local_files_only": True}
    assert huggingface_hub.hf_hub_download(f"{owner}/{repository}", "model.safetensors", **options)


def test_a_commit_neither_reads_nor_moves_main(sortal, versions):
    sortal(*EMBED, "main.npy")
    sortal(*embed_at(NEW), "out.npy")
    assert_right("main.npy")
    assert_right("out.npy", "new.npy")
    assert {ref.name: ref.read_text() for ref in (REPOSITORY / "refs").iterdir()} == {"main": OLD}
    assert not huggingface_hub.scan_cache_dir("cache").warnings
    sortal("train", picture_folder("data"), "--features", f"hf:some/network@{NEW}", "--model", "logistic")
    assert f"hf:some/network@{NEW}" in sortal("inspect", "model.sortal").stdout


def test_a_revision_may_be_any_ref(sortal, versions):
    sortal(*embed_at("refs/pr/1"), "out.npy")
    assert_right("out.npy", "new.npy")
    assert hub_download(versions, "config.json", revision="refs/pr/1", local_files_only=True).parent.name == NEW
    assert not (REPOSITORY / "refs/main").exists()
    assert "check the name and the revision" in sortal.fails(*embed_at("v9"), "out.npy")
    assert "neither a kind of features" in sortal.fails(*embed_at("../v9"), "out.npy")


def test_a_push_during_a_download_mixes_no_commits(sortal, versions):
    versions.refs["main"], versions.pushes = NEW, {"main": OLD}
    # The first request sees NEW, and every later one OLD.
    sortal(*EMBED, "out.npy")
    assert_right("out.npy", "new.npy")
    assert (REPOSITORY / "refs/main").read_text() == NEW


@pytest.mark.parametrize(("cached", "commit"), [(["config.json"], NEW), (["config.json", "model.safetensors"], OLD)])
def test_a_partly_cached_network_comes_from_one_commit(sortal, versions, cached, commit):
    for file in cached:
        hub_download(versions, file)
    versions.refs["main"] = NEW
    sortal(*EMBED, "out.npy")
    assert_right("out.npy", {OLD: "expected.npy", NEW: "new.npy"}[commit])
    assert (REPOSITORY / "refs/main").read_text() == commit


def test_an_answer_from_another_commit_is_refused(sortal, hub):
    assert f"not {NEW}" in sortal.fails(*embed_at(NEW), "out.npy")


def test_one_wrong_bit_is_found_by_the_hash(sortal, versions):
    versions.faults = ["flipped"]
    assert "damaged" in sortal.fails(*EMBED, "out.npy")
    sortal(*EMBED, "out.npy")
    for file, damage in [("model.safetensors", flipped), ("config.json", lambda text: text.replace(b"relu", b"gelu"))]:
        cached = REPOSITORY / "snapshots" / OLD / file
        whole = cached.read_bytes()
        cached.write_bytes(damage(whole))
        assert "not whole" in sortal.fails(*EMBED, "out.npy", env={"HF_HUB_OFFLINE": "1"})
        assert cached.read_bytes() == damage(whole)
        sortal(*EMBED, "out.npy")
        assert cached.read_bytes() == whole
        assert_right("out.npy")


@pytest.mark.parametrize("contents", ["[1, 2]", "[PAD]\n[UNK]\n"])
@pytest.mark.parametrize("form", ["hash", "size", "no link"])
def test_a_sound_file_that_sortal_cannot_use_stays_in_the_cache(sortal, hub, versions, contents, form):
    server = hub if form == "size" else versions
    for folder in ["weights", f"commits/{OLD}"]:
        Path(folder, "config.json").write_text(contents)
    cached = hub_download(server, "config.json")
    if form == "no link":
        cached.resolve().replace(cached)
    before = cached.stat().st_ino, cached.stat().st_mtime_ns, cached.lstat().st_ino
    server.requests.clear()
    assert "cannot download" not in sortal.fails(*EMBED, "out.npy", env={"HF_ENDPOINT": server.url})
    assert (cached.stat().st_ino, cached.stat().st_mtime_ns, cached.lstat().st_ino) == before
    assert {method for method, *_ in server.requests} == {"HEAD"}
