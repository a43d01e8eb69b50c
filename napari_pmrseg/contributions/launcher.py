"""The `pmr-segment` command."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


@app.command()
def launch(
    path: Annotated[Path | None, typer.Argument(help="An image, or a folder of images.")] = None,
) -> None:
    """Open napari with the PMR Segment panel. Research software, not a certified medical device."""
    import napari  # slow, and --help does not need it

    from napari_pmrseg.contributions.dock import Panel

    viewer = napari.Viewer(title="PMR Segment")
    panel = Panel(viewer)
    viewer.window.add_dock_widget(panel, name="Segment (PMR Segment)")  # as the menu names it
    if path:
        panel.workspace.review.open_paths([path])
    napari.run()
