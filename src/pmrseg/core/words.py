"""Small pieces of sentences."""


def counted(count: int, noun: str) -> str:
    """Return "1 mask" or "3 masks"."""
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def duration(seconds: float) -> str:
    """Return "45 s", "2 min" or "1 min 30 s"."""
    minutes, rest = divmod(round(seconds), 60)
    if not minutes:
        return f"{rest} s"
    return f"{minutes} min {rest} s" if rest else f"{minutes} min"
