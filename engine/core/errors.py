"""The exceptions for invalid input, and the formatting of any exception for the user."""

import errno
import logging
import traceback
from collections.abc import Mapping
from typing import Any


class InputError(ValueError):
    """Input that cannot be used. The message is for the user: it names the cause and a way forward."""


class AmbiguousInputError(InputError):
    """Input with more than one interpretation.

    `option` is the scan option that resolves the ambiguity; `choices` maps its values to labels.
    """

    def __init__(self, message: str, option: str = "", choices: Mapping[Any, str] | None = None) -> None:
        super().__init__(message)
        self.option = option
        self.choices = dict(choices or {})


DISK_FULL = "The disk is full, so this could not be saved. Earlier work is safe. Free some space and try again."


def format_error_message(error: BaseException) -> str:
    """Return a message for the user. An unexpected error is logged without its text, which may name a patient."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return DISK_FULL
    if isinstance(error, MemoryError):
        return "There is not enough memory for this. Try fewer regions or volumes, or stricter limits."
    stack = "".join(traceback.format_tb(error.__traceback__))
    logging.getLogger("boldtile").error("Unexpected %s\n%s", type(error).__name__, stack)
    return f"This failed on a fault in boldtile ({type(error).__name__}). Earlier work is safe; the log says where."
