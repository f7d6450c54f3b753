"""A run in a container, against the plainest `docker run` that is hardened alike."""

from bench.frame import Bench, Word
from tests.hosts.docker_engine import DockerEngine, why_unavailable

HARDENED = [
    *("docker", "run", "--rm", "--network=none", "--read-only", "--cap-drop=ALL"),
    *("--security-opt=no-new-privileges", "--pids-limit=4096", "--tmpfs=/tmp:exec"),
]


def run(bench: Bench) -> None:
    if reason := why_unavailable():
        bench.skip("docker", reason)
        return
    user = bench.users[-1]
    workspace = bench.folder("empty", user)
    ours: list[Word] = [bench.nyxbox, "run", "--backend=docker", "--no-fallback", "--no-toolchains"]
    plain = [*HARDENED, f"--user={user.uid}:{user.gid}", f"--volume={workspace}:{workspace}"]
    with DockerEngine() as engine:
        image = engine.busybox_image()
        pairs: dict[str, tuple[list[Word], list[Word]]] = {
            "with an image": ([*ours, f"--image={image}"], [*plain, image]),
            "on the host's programs": (
                ours,
                [*plain, "--volume=/usr:/usr:ro", engine.host_image()],
            ),
        }
        for name, (mine, theirs) in pairs.items():
            commands = {"nyxbox": [*mine, "true"], "docker": [*theirs, "true"]}
            bench.call(commands["nyxbox"], cwd=workspace, env=engine.environ())
            times = bench.race(commands, 15, cwd=workspace, env=engine.environ())
            title = f"`run --backend docker` / hardened `docker run`, {name}"
            bench.record_ratio(title, times["nyxbox"], times["docker"], 1.15)
            bench.chart["docker run, hardened"] = times["docker"]
