"""The session has a signal for each thing that changes."""

from functools import partial

from pmrseg.session.notice import Notice
from work import brush


def test_each_change_emits_its_own_signal(bench, cells):
    work, heard = bench(cells / "images"), set()
    review = work.review
    for name in ("worklist", "notice", "mask", "records", "approvals", "classes"):
        getattr(review, f"{name}_changed").connect(partial(heard.add, name))
    work.picker.model_changed.connect(partial(heard.add, "model"))

    def signals_of(change):
        heard.clear()
        change()
        review.save()
        review.tick()
        return heard

    assert signals_of(lambda: review.arrange(filter="Flagged")) == {"worklist"}
    assert signals_of(lambda: review.tell(Notice("Hello."))) == {"notice"}
    assert signals_of(lambda: work.picker.choose("pmrnet-skin")) == {"model", "classes"}
    assert signals_of(lambda: brush(review.open, 0, 1)) >= {"mask", "records"}
    assert signals_of(lambda: review.open.approve([0])) == {"records", "approvals"}
