"""Set everything up, and build the manual as a site: python3 scripts/manual.py

A broken link, a page that docs/index.md leaves out, or a malformed docstring stops the build.
"""

from environment import ROOT, developer_environment, run

SITE = ROOT / "dist" / "manual"

options = ["--fail-on-warning", "--fresh-env", "--quiet", "--conf-dir", ROOT / "docs"]
run(developer_environment() / "sphinx-build", *options, ROOT, SITE)
print(f"The manual is at {(SITE / 'docs' / 'index.html').as_uri()}")
