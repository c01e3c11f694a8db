"""Cases that only `./dev test --every-variant` runs."""

import pytest


def also(*values):
    return pytest.param(*values, marks=pytest.mark.another_variant)
