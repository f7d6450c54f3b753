"""Real clients, over HTTPS, with nothing configured but the test's certificate."""

import io
import json
import os
import shutil
import ssl
import subprocess
import tarfile
import zipfile

import pytest
from network_world import PUBLIC, PYTHON, web

from support import need

pytestmark = pytest.mark.slow

# Each prints 42 once it has fetched from $HOST.
CLIENTS = {
    "curl": "curl -fsS https://$HOST/answer",
    "git": "git clone -q https://$HOST/repo.git clone && cat clone/answer",
    "pip": f"{PYTHON} -m pip -q install --retries 0 --disable-pip-version-check --target lib "
    f"--index-url https://$HOST/simple answer && cd lib && {PYTHON} -m answer",
    "npm": "npm install --no-audit --no-update-notifier --fetch-retries 0 "
    "--registry https://$HOST/npm/ answer >&2 && node -p 'require(\"answer\")'",
    "node": "node -e 'fetch(`https://${process.env.HOST}/answer`)"
    ".then(r => r.text()).then(t => process.stdout.write(t))'",
}
TRUST = ["CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT", "NODE_EXTRA_CA_CERTS"]


def publish_wheel(root):
    folder = root / "simple/answer"
    folder.mkdir(parents=True)
    with zipfile.ZipFile(folder / "answer-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("answer.py", "print(42)")
        info = "answer-1.0.dist-info"
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: answer\nVersion: 1.0\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")


def publish_npm_package(root):
    package = {"name": "answer", "version": "1.0.0"}
    files = {"package.json": json.dumps(package), "index.js": "module.exports = 42"}
    with tarfile.open(root / "answer.tgz", "w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    version = {**package, "dist": {"tarball": "https://good.test/answer.tgz"}}
    listing = {"name": "answer", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    (root / "npm").mkdir()
    (root / "npm/answer").write_text(json.dumps(listing))


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    need("openssl", shutil.which("openssl"))
    need("git", shutil.which("git"))
    root = tmp_path_factory.mktemp("published")
    script = """
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
            -subj /CN=test -addext subjectAltName=DNS:good.test,DNS:other.test \
            -keyout key.pem -out cert.pem
        echo 42 >answer
        git init -q . && git add answer && git -c user.name=t -c user.email=t@a.test commit -qm t
        git clone -q --bare . repo.git && git -C repo.git update-server-info
    """
    env = {"PATH": os.environ["PATH"]}
    subprocess.run(["sh", "-ec", script], cwd=root, env=env, check=True, capture_output=True)
    publish_wheel(root)
    publish_npm_package(root)
    return root


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_succeeds_on_a_granted_host_and_fails_on_another(
    world, box, serve, published, client
):
    flags = ["--allow-host=good.test", "--no-toolchains"]
    flags += [f"--env={name}={box.workspace}/cert.pem" for name in TRUST]
    if client in ("npm", "node"):
        # fetch heeds the proxy's variables only since Node 22.21 and 24.
        tools = os.environ["NYXBOX_TOOLS"]
        need("nodejs", os.path.exists(f"{tools}/bin/node"))
        flags += ["--allow-read", tools, f"--env=PATH={tools}/bin:/usr/bin:/bin"]
    else:
        need(client, shutil.which(client, path="/usr/bin"))
    shutil.copy(published / "cert.pem", box.workspace)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(published / "cert.pem", published / "key.pem")
    server = serve(web(published, tls), PUBLIC, 443)
    world.dns.names.update({"good.test": [PUBLIC], "other.test": [PUBLIC]})

    refused = box.sh(CLIENTS[client], *flags, "--env=HOST=other.test")
    assert refused["exit_code"] not in (0, None) and server.visits == 0
    assert refused["refusals"] == [
        "other.test:443 is not granted; --allow-host other.test:443 would allow it"
    ]
    assert box.sh(CLIENTS[client], *flags, "--env=HOST=good.test").ok() == "42\n"
