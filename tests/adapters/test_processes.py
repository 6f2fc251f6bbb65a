import os

import pytest

from ave_adapters.processes import in_parallel
from ave_core.errors import AveError


def test_results_keep_the_order_of_the_tasks():
    assert list(in_parallel(abs, [-3, 1, -2], jobs=2)) == [3, 1, 2]


def test_a_process_that_dies_gives_advice_and_no_traceback():
    with pytest.raises(AveError, match="--jobs 1"):
        list(in_parallel(os._exit, [9], jobs=2))
