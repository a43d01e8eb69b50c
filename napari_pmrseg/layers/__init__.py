"""The open case as napari's layers."""
