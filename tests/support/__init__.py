"""What the tests share. docs/testing.md describes it."""

from .features import need
from .processes import marked_processes, read_until, wait_until
from .runner import Nyxbox, Result
from .users import User

__all__ = ["Nyxbox", "Result", "User", "marked_processes", "need", "read_until", "wait_until"]
