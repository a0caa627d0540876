import pytest

from tb_export.live.advice import mistyped_mask, trailing_space


def test_only_another_spelling_of_the_mask_is_pointed_out():
    assert mistyped_mask(["a mask and [MASK]", None], "[MASK]") is None
    assert "read [MASK] as ordinary text" in mistyped_mask(["<mask>", "[MASK]"], "<mask>")


@pytest.mark.parametrize("end", [" ", "\n"])
def test_only_white_space_at_the_end_is_pointed_out(end):
    assert trailing_space(f"a{end}drink") is None
    assert "ends with a space or a line break" in trailing_space(f"a drink{end}")
