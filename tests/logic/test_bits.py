import numpy as np
import pytest

from backgraft.logic.bits import as_integer, count_ones, input_columns, pack, row_mask, take_rows, unpack


@pytest.mark.parametrize("n_rows", [1, 63, 64, 65, 200])
def test_packing_round_trips(n_rows):
    bits = np.random.default_rng(n_rows).random((3, n_rows)) < 0.5
    words = pack(bits)
    assert (unpack(words, n_rows) == bits).all()
    assert (take_rows(words, np.arange(n_rows)[::-1]) == bits[:, ::-1]).all()
    assert as_integer(words[0]) == sum(1 << row for row in range(n_rows) if bits[0, row])
    assert count_ones(words) == bits.sum()
    assert as_integer(row_mask(n_rows)) == 2**n_rows - 1


@pytest.mark.parametrize("n_inputs", [0, 3, 6, 9])
def test_input_i_is_bit_i_of_the_row_number(n_inputs):
    assert np.array_equal(input_columns(n_inputs), pack(np.arange(2**n_inputs) >> np.arange(n_inputs)[:, None] & 1))
