import pytest

from tgbelt_cli.demo.play import tally


@pytest.mark.parametrize(
    ("received", "faults"),
    [("abc", {}), ("ac", {"lost": 1}), ("abbc", {"repeated": 1}), ("acb", {"reordered": 1})],
)
def test_demo_notices_each_kind_of_fault(received, faults):
    assert +tally(list("abc"), list(received)) == faults
