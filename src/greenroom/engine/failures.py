"""What a player is told of an error that was caught at a boundary."""

import logging
import traceback

from pydantic import ValidationError

from greenroom.errors import GreenroomError

_log = logging.getLogger(__name__)


def reason_for(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, GreenroomError):
        return str(error)
    # An error's own text may quote the story, so the log gets only where it happened.
    where = "".join(traceback.format_tb(error.__traceback__))
    _log.error("Unexpected %s\n%s", type(error).__name__, where)
    if isinstance(error, ValidationError):
        return f"A stored {error.title} is damaged."
    return f"It met an unexpected {type(error).__name__}; the server's log shows where."
