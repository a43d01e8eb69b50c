import numpy as np
import pytest

from pmrseg.core import log
from pmrseg.core.errors import Cancelled, ImageError, collecting, explained, sentence


def test_a_bug_is_called_one_and_logged_without_what_it_quotes(expected_bugs):
    problems, secret = [], "-".join(["Doe", "Jane", str(np.arange(7000, 7003))])
    with collecting(problems, "a.png: {}".format):
        try:
            int(secret)
        except ValueError:
            {}[secret]
    text = log.log_path().read_text("utf-8")
    assert problems[0].startswith("a.png: PMR Segment met a fault of its own (KeyError)")
    assert expected_bugs() == ["KeyError"] and "ValueError" in text and "{}[secret]" in text
    assert "Doe-Jane" not in text and "7001" not in text


def test_a_full_disk_and_a_bad_file_are_no_bugs():
    assert sentence(OSError(28, "No space left")) == "That did not work: No space left."
    with pytest.raises(ImageError, match="Unread: odd"), explained(ImageError, "Unread"):
        raise ValueError("odd")
    assert not log.log_path().exists()


def test_cancelling_ends_a_batch():
    with pytest.raises(Cancelled), collecting([]):
        raise Cancelled


def test_the_log_rotates(home, expected_bugs, monkeypatch):
    monkeypatch.setattr(log, "_MAX_BYTES", 1000)
    for _ in range(60):
        sentence(KeyError())
    sizes = [path.stat().st_size for path in home.iterdir()]
    assert len(sizes) == 3 and max(sizes) <= 1000
