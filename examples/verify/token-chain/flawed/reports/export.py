"""Lets the administrator save a report in the exports folder."""

from pathlib import Path

EXPORTS = Path("exports")


def save(token: str, name: str) -> None:
    if token != "admin-token":
        raise PermissionError("only the administrator may export")
    EXPORTS.mkdir(exist_ok=True)
    (EXPORTS / name).write_text("sales: 42\n")
