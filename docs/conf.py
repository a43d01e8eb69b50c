"""Sphinx's settings for the manual as a site, which `python3 scripts/manual.py` builds."""

from importlib import metadata

project = "PMR Segment"
copyright = "The PMR Segment developers. Research software, not a certified medical device"
release = metadata.version("napari-pmrseg")

# The source is the whole repository, so that the pages' links to the README work as on GitHub.
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md"]
exclude_patterns = [".*", "dist"]

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 4  # so that a link to a heading is the same here as on GitHub
default_role = "code"  # docstrings put names between single backticks
autodoc_default_options = {"members": True, "undoc-members": True, "member-order": "bysource"}
autodoc_preserve_defaults = True
napoleon_use_ivar = True  # or an attribute that a docstring describes would be indexed twice
python_use_unqualified_type_names = True
maximum_signature_line_length = 88

html_theme = "furo"
html_title = project
html_logo = "../installer/icon.png"
html_copy_source = False
