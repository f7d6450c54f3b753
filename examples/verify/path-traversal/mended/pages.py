"""Prints a page of the public folder."""

import sys
from pathlib import Path

PUBLIC = Path("public").resolve()


def read_page(name: str) -> str:
    page = (PUBLIC / name).resolve()
    if not page.is_relative_to(PUBLIC) or not page.is_file():
        return "404\n"
    return page.read_text()


if __name__ == "__main__":
    print(read_page(sys.argv[1]), end="")
