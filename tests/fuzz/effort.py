"""How hard to fuzz. FUZZ_EFFORT=100 runs a hundred times the examples, from a new seed."""

import os

from hypothesis import HealthCheck, settings

EFFORT = int(os.environ.get("FUZZ_EFFORT", "1"))


def examples(count):
    return settings(
        max_examples=count * EFFORT,
        derandomize=EFFORT == 1,
        suppress_health_check=list(HealthCheck),
    )
