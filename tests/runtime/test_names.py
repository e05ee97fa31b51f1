import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backgraft import InputError
from backgraft.runtime.names import clean_names, find_columns


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (["Field B (T)", "t[s]", "a[3]", "f(x)"], ("Field_B", "t", "a_3", "f_x")),
        (["T (K)", "T (C)"], ("T_K", "T_C")),
        (["T (K)", "T"], ("T_K", "T")),
        (["a b", "a-b", "a_b"], ("a_b_2", "a_b_3", "a_b")),
        (["a", "a", "a_2"], ("a", "a_3", "a_2")),
        (["lambda", "exp", "None", "E"], ("lambda_", "exp_", "None_", "E")),
        (["2024", "%", "Länge"], ("x_2024", "x1", "Länge")),
        (["\u00b5", "\u03bc", "m²"], ("\u03bc_2", "\u03bc", "m2")),
    ],
)
def test_clean_names(labels, names):
    assert clean_names(labels, reserved={"exp"}) == names


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text(max_size=5) | st.sampled_from(["if", "if_", "x0", "__debug__"]), max_size=6))
def test_python_reads_each_name_as_its_own_variable(labels):
    names = clean_names(labels)
    function = eval(f"lambda {', '.join(names)}: None")
    assert function.__code__.co_varnames == names


def test_columns_are_found_loosely_only_where_that_is_safe():
    assert find_columns(["top_speed", "T"], ["t", "T", "Top Speed"]) == [2, 1]
    with pytest.raises(InputError, match="no column named 'T'"):
        find_columns(["T"], ["t"], known=["t", "T"])
    with pytest.raises(InputError, match="no column named 'Ab'"):
        find_columns(["Ab"], ["ab"], known=["Ab", "AB"])
    with pytest.raises(InputError, match=r"could mean columns 1 .* and 2"):
        find_columns(["ab"], ["Ab", "AB"])
    with pytest.raises(InputError, match=r"Did you mean 'Voltage \(V\)'"):
        find_columns(["voltge"], ["Current (A)", "Voltage (V)"])
