"""Every error that Greenroom raises on purpose. Each message names the cause and the fix."""


class GreenroomError(Exception):
    """The root. `code` is stable, and is what the HTTP API reports."""

    code = "error"


# The caller must act.


class InvalidInput(GreenroomError):
    code = "invalid_input"


class InvalidFile(InvalidInput):
    code = "invalid_file"


class TooLarge(InvalidInput):
    """Input past a stated limit."""

    code = "too_large"


class PromptTooLarge(InvalidInput):
    """The card or the newest message cannot fit the model's window, even with no history."""

    code = "prompt_too_large"


class NotFound(GreenroomError):
    code = "not_found"


class Forbidden(GreenroomError):
    """It exists, but is not this user's to read or change."""

    code = "forbidden"


class Conflict(GreenroomError):
    """Something else changed first."""

    code = "conflict"


class ChatBusy(Conflict):
    code = "chat_busy"


class Rejected(GreenroomError):
    """A gate refused the text, or failed."""

    code = "rejected"


class CapReached(GreenroomError):
    """A limit on rate or on tokens."""

    code = "cap_reached"

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


# Whoever runs Greenroom must act.


class SetupError(GreenroomError):
    """A setting, a missing package or a failed download."""

    code = "setup"


class ShuttingDown(SetupError):
    code = "shutting_down"


class StoreError(GreenroomError):
    code = "store"


# The model or its provider is at fault.


class ModelError(GreenroomError):
    code = "model"


class BadModelOutput(ModelError):
    """The call worked, but the answer is of no use."""

    code = "bad_model_output"


class ProviderError(ModelError):
    code = "provider"

    def __init__(
        self, message: str, *, retryable: bool = False, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.retryable = retryable
        self.retry_after = retry_after


class ModelUnreachable(ProviderError):
    code = "model_unreachable"


class KeyRefused(ProviderError):
    code = "key_refused"


class RateLimited(ProviderError):
    code = "rate_limited"


class StreamBroken(ProviderError):
    code = "stream_broken"


class ModelTimeout(ProviderError):
    code = "model_timeout"


class ContextOverflow(ProviderError):
    """The provider counted more tokens than its window holds. It may say how many."""

    code = "context_overflow"

    def __init__(
        self, message: str, *, prompt_tokens: int | None = None, window: int | None = None
    ) -> None:
        super().__init__(message)
        self.prompt_tokens = prompt_tokens
        self.window = window
