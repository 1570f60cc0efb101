"""Real programs that a test needs, and that a machine may lack."""

import os

import pytest


def require(part, found, why):
    """Skip the test unless the part was found, or fail it if HINDCAST_REQUIRE_<PART> is 1."""
    if not found:
        stop = pytest.fail if os.environ.get(f"HINDCAST_REQUIRE_{part}") == "1" else pytest.skip
        stop(why)
    return found
