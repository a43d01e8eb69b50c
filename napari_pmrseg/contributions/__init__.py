"""What napari's manifest and the `pmr-segment` command call."""
