"""An exception for each kind of error. A child that fails is a result, not one of these."""

from typing import TYPE_CHECKING, Optional

if TYPE_CHECKING:
    from ._results import Result


class Error(Exception):
    """`result` is set if the failure came after the child had run."""

    kind = "io"
    result: Optional["Result"] = None


class BackendUnavailableError(Error):
    """No acceptable backend can run here."""

    kind = "backend_unavailable"


class SpawnError(Error):
    """The command, or the sandbox, did not start."""

    kind = "spawn"


class WorkspaceError(Error):
    """A snapshot failed."""

    kind = "workspace"


class ConfigError(Error, ValueError):
    """Bad options or input."""

    kind = "config"


class StateError(Error):
    """A call at the wrong point of a life cycle."""

    kind = "state"


class InputOutputError(Error):
    """Any other failure."""


def of_kind(kind: str, message: str) -> Error:
    known = (cls for cls in Error.__subclasses__() if cls.kind == kind)
    return next(known, Error)(message)
