"""PMR Segment in napari: a thin Qt skin on `pmrseg`. Nothing here imports torch."""
