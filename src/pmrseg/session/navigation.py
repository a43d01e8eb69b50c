"""Choosing the next case to open, by the worklist's filter and order."""

from pmrseg.jobs.job import JobKind
from pmrseg.session.notice import Notice
from pmrseg.session.review import Review
from pmrseg.session.worklist import ALL_CASES


def open_next_to_do(review: Review) -> None:
    """Open the next case that is neither approved nor skipped."""
    index = review.worklist.next_to_do(review.index)
    if index is not None:
        review.tell(Notice())
        review.go_to(index)
    elif review.worklist.filter == ALL_CASES:
        review.tell(Notice("There is no other image left to do."))
    else:
        review.tell(Notice("There is no other image left to do among those shown."))


def step(review: Review, by: int) -> None:
    """Go up or down the list as it is shown."""
    rows = review.worklist.shown(review.index)
    place = rows.index(review.index) + by
    if 0 <= place < len(rows):
        review.tell(Notice())
        review.go_to(rows[place])


def skip(review: Review) -> None:
    """Mark the open case as skipped, and go on."""
    if review.open:
        review.jobs.cancel(JobKind.PREDICT)
        review.save()
        review.open.skip()
    open_next_to_do(review)


def order(review: Review, least_sure_first: bool) -> None:
    """Order the list by the model's uncertainty, and go to its start, or else by name."""
    review.arrange(least_sure_first=least_sure_first)
    first = review.worklist.next_to_do()
    if not least_sure_first or first is None:
        return
    unknown = sum(record.status == "new" for record in review.project.records)
    review.tell(Notice(f"{unknown} without a mask come last: use Predict all." if unknown else ""))
    if first != review.index:
        review.go_to(first)
