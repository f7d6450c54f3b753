"""Writes findings and chains for a test, and runs them."""

import base64
import json

from support import Result

MARKER = {"kind": "OutputContains", "marker": "PROOF"}
SENTINEL = {"kind": "SinkProbe", "sentinel_path": "sentinel"}
CRASH = {"kind": "Crash"}
TIMEOUT = {"kind": "Timeout"}


def sh(invoke, **more):
    return {"lang": "sh", "invoke": invoke, **more}


def python(invoke, **more):
    return {"lang": "python", "invoke": invoke, **more}


def branches(attack, control=":", **more):
    """A shell harness that does one thing for the default payload, another for the control."""
    return sh(f"if [ @PAYLOAD = attack ]; then {attack}\nelse {control}\nfi", **more)


def payload_member(key, payload):
    if isinstance(payload, bytes):
        return {f"{key}_base64": base64.b64encode(payload).decode()}
    return {key: payload}


def finding(spec, oracle=MARKER, vuln="attack", benign="fine", **more):
    return {
        "finding_id": "f-1",
        "workspace": "app",
        "spec": spec,
        "oracle": oracle,
        **payload_member("vuln_payload", vuln),
        **payload_member("benign_payload", benign),
        **more,
    }


def step(spec, payload="attack", **more):
    return {"finding_id": "s", "spec": spec, **payload_member("payload", payload), **more}


def chain(*members, **more):
    return {
        "chain_id": "c-1",
        "workspace": "app",
        "members": list(members),
        "terminal_oracle": SENTINEL,
        **more,
    }


def app(nyxbox):
    """The workspace that the documents above name."""
    folder = nyxbox.workspace / "app"
    folder.mkdir(exist_ok=True)
    return folder


def save(nyxbox, document, name="finding.json"):
    app(nyxbox)
    text = document if isinstance(document, bytes) else json.dumps(document).encode()
    (nyxbox.workspace / name).write_bytes(text)
    return name


def verify(nyxbox, document, *flags, name="finding.json", **keywords):
    path = save(nyxbox, document, name)
    return Result(nyxbox("verify", "--json", *nyxbox.flags, *flags, path, **keywords))


def verify_all(nyxbox, documents):
    paths = [save(nyxbox, document, f"{i}.json") for i, document in enumerate(documents)]
    lines = nyxbox("verify", "--json", *nyxbox.flags, *paths, timeout=600).stdout.splitlines()
    assert len(lines) == len(paths)
    return [json.loads(line) for line in lines]


def run_chain(nyxbox, document, *flags, **keywords):
    path = save(nyxbox, document, "chain.json")
    return Result(nyxbox("chain", "--json", *nyxbox.flags, *flags, path, **keywords))


def expect(result, verdict, status=None, saying=None):
    """Checks the verdict, the exit status that goes with it, and a warning or the error."""
    __tracebackhide__ = True
    if status is None:
        status = {"Confirmed": 0, "Errored": 2}.get(verdict, 1)
    assert (result["verdict"], result.returncode) == (verdict, status), result
    assert (result["error_message"] is not None) == (verdict == "Errored"), result
    if saying:
        said = [result["error_message"]] if verdict == "Errored" else result["warnings"]
        assert any(saying in line for line in said), result
    return result


def refused(result):
    """Checks that the file was turned down before anything ran, and returns the message."""
    __tracebackhide__ = True
    assert (sorted(result), result.returncode) == (["error", "file"], 125), result
    assert result["error"]["kind"] == "config"
    return result["error"]["message"]
