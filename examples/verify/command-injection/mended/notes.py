"""Measures a note that the user names."""

import subprocess


def count_lines(name: str) -> str:
    return subprocess.run(["wc", "-l", "--", name], capture_output=True, text=True).stdout
