"""The model that the quality benchmarks measure."""

import os

from greenroom.models.builtin import BuiltinModel, BuiltinSettings
from greenroom.models.builtin.catalog import SMALL
from greenroom.models.endpoint import Endpoint, connect
from greenroom.models.provider import Provider


def measured_model() -> Provider:
    """The one at `GREENROOM_MODEL_URL`, or else the built-in SmolLM2-1.7B."""
    if url := os.environ.get("GREENROOM_MODEL_URL"):
        key, name = os.environ.get("GREENROOM_MODEL_KEY"), os.environ.get("GREENROOM_MODEL")
        return connect(Endpoint(url=url, key=key, name=name))
    return BuiltinModel(BuiltinSettings(source=SMALL))
