"""Plain data and pure functions. Nothing here imports torch or Qt."""
