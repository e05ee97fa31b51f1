import gc

import numba
import pytest
from numba.core.errors import TypingError

from backgraft.runtime.jit import helper, kernel


@helper
def factorial(count):
    if count < 0:
        raise ValueError("negative")
    return 1 if count == 0 else count * factorial(count - 1)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))


def test_a_helper_may_recur_and_raise_inside_its_kernel():
    caller = kernel(lambda count: factorial(count))
    assert caller(5) == 120
    with pytest.raises(ValueError, match="negative"):
        caller(-1)


@pytest.mark.parametrize("collecting", [False, True])
def test_the_collector_is_left_as_it_was_even_by_a_failure(collecting):
    (gc.enable if collecting else gc.disable)()
    try:
        with pytest.raises(TypingError):
            kernel(lambda x: x.missing)(1)
        assert gc.isenabled() == collecting
    finally:
        gc.enable()
