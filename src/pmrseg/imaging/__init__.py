"""An image with its geometry and units, and statistics of its pixels."""
