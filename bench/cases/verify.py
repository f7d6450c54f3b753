"""What a verification costs over running its two harnesses with no sandbox."""

import json

from bench.frame import Bench, Timing, User, Word

PAYLOADS = {"benign_payload": "alice", "vuln_payload": "' OR '1'='1"}
SETUP = [
    "import sqlite3",
    "db = sqlite3.connect(':memory:')",
    "db.execute('CREATE TABLE orders (customer, item)')",
    "db.execute(\"INSERT INTO orders VALUES ('alice', 'teapot'), ('bob', 'bob-only')\")",
]
INVOKE = (
    "print(db.execute(\"SELECT item FROM orders WHERE customer = '%s'\" % @PAYLOAD.decode())"
    ".fetchall())"
)


def against_bare(bench: Bench, user: User) -> None:
    folder, tree = bench.folder("verify", user), bench.tree(user)
    finding = folder / "finding.json"
    spec = {"lang": "python", "setup": SETUP, "invoke": INVOKE}
    oracle = {"kind": "OutputContains", "marker": "bob-only"}
    finding.write_text(json.dumps({"spec": spec, "oracle": oracle, **PAYLOADS}))
    # The race fails unless this exits 0, which is to say Confirmed.
    commands: dict[str, list[Word]] = {"verify": [bench.nyxbox, "verify", "-w", tree, finding]}
    for name, payload in PAYLOADS.items():
        harness = folder / f"{name}.py"
        harness.write_text("\n".join([*SETUP, INVOKE.replace("@PAYLOAD", repr(payload.encode()))]))
        commands[name] = ["/usr/bin/python3", harness]
    # The system's Python on both sides: a version manager's shim would dwarf the sandbox.
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(folder), "LANG": "C.UTF-8"}
    ours, first, second = bench.race(commands, 100, user=user, cwd=tree, env=environment).values()
    bare = Timing(first.median + second.median, first.p99 + second.p99)
    name = f"`verify` on 50,000 files / its two harnesses bare, as {user.name}"
    bench.record_ratio(name, ours, bare, 1.5)


def run(bench: Bench) -> None:
    for user in bench.users:
        against_bare(bench, user)
