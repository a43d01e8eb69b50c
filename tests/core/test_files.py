from pathlib import Path

from pmrseg.core.files import write_atomically


def test_a_file_that_is_busy_for_a_moment_is_still_replaced(tmp_path, monkeypatch):
    refusals, replace = [PermissionError(13, "in use")] * 3, Path.replace

    def busy(source, target):
        if refusals:
            raise refusals.pop()
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", busy)
    write_atomically(tmp_path / "a", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"new"] and not refusals
