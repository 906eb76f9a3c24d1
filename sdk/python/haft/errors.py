"""Failures, with Haft's codes."""


class Error(Exception):
    """A failed call. Write its message for a model: what happened, then what to do next."""

    code = "failed"


class InvalidArguments(Error, ValueError):
    """The caller can correct the call."""

    code = "invalid_arguments"


class Denied(Error, PermissionError):
    """It isn't allowed, and trying again won't help."""

    code = "denied"


class NotFound(Error, FileNotFoundError, LookupError):
    """There is no such file, message, revision or id."""

    code = "not_found"


class Conflict(Error):
    """Something is in the way, or has changed."""

    code = "conflict"


class Timeout(Error, TimeoutError):
    """Something took too long."""

    code = "timeout"


class Unavailable(Error, ConnectionError):
    """It may work later."""

    code = "unavailable"


class Failed(Error):
    """Any other failure."""


class ApprovalRequired(Error):
    """The host has queued something for a person. Let it reach the caller as it is."""

    code = "approval_required"


_BY_CODE = {kind.code: kind for kind in Error.__subclasses__()}


def from_code(code: str, message: str) -> Error:
    """A code that a later host adds is `Failed`."""
    return _BY_CODE.get(code, Failed)(message)
