"""Third-party test data, which lives beside the checkout and never in it."""

import os
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


def unavailable(reason):
    """Skips on a user's machine. CI has everything, so there it is a failure."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason, allow_module_level=True)


def shared(relative):
    path = SHARED / relative
    if not path.exists():
        unavailable(f"third-party data is absent: ../shared/{relative}")
    return path
