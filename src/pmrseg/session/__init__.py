"""The evented state of the review loop. It imports no view."""
