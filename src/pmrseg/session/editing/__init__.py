"""The tools that correct the open mask."""
