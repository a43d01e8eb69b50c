from hypothesis import given
from hypothesis import strategies as st

from pmrseg.core.classes import Classes

NAMES = st.lists(st.sampled_from(["lung", "liver", "cup", "disc", "眼底"]), unique=True)


@given(NAMES, NAMES)
def test_classes_meet_by_name_and_none_changes_its_label_or_colour(ours, theirs):
    before = Classes(names=ours, colours=["#123456"])
    after = before.including(Classes(names=[name.upper() for name in theirs]))
    assert after.names[: len(ours)] == before.names
    assert len(after.names) == len({*ours, *theirs})
    assert all(after.names[after.label_of(name) - 1].lower() == name for name in theirs)
    colours = [after.colour(label + 1) for label in range(len(after.names))]
    assert colours[: len(ours)] == [before.colour(label + 1) for label in range(len(ours))]
    assert len(set(colours)) == len(colours)
