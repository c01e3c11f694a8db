import pickle

import pytest

from wavelease import PlanError, WaitTimeout, WaveleaseError
from wavelease.errors import Problem


@pytest.mark.parametrize(
    "error",
    [WaveleaseError("code", "words", {"a": "b"}), PlanError([Problem("p")]), WaitTimeout("r", 1)],
)
def test_an_error_can_cross_to_another_process(error):
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))
