"""What following a run's changes adds, on an overlay of a large tree."""

from bench.frame import Bench, Word


def run(bench: Bench) -> None:
    for user in bench.users:
        state = bench.folder("state", user)
        start: list[Word] = [bench.nyxbox, "run", "--no-toolchains", "--snapshot-from"]
        start.append(bench.tree(user))
        edit: list[Word] = ["--", "sh", "-c", "echo more >>d1/f1"]
        quiet: list[Word] = ["/bin/sh", "-c", 'exec "$@" 2>/dev/null', "sh"]
        settings = {"user": user, "env": {"XDG_STATE_HOME": str(state)}}
        for flag, rounds, at_most in (("--changes", 200, 5), ("--keep", 10, None)):
            commands = {"plain": [*quiet, *start, *edit], flag: [*quiet, *start, flag, *edit]}
            times = bench.race(commands, rounds, **settings)
            bench.record(
                f"ms that `{flag}` adds for one edit among 50,000 files, as {user.name}",
                times[flag].median - times["plain"].median,
                f"{times[flag]} against {times['plain']}",
                at_most=at_most,
            )
