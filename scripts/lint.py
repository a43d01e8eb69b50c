"""Set everything up, and check style, types, layering and the manifest: python3 scripts/lint.py"""

from environment import ROOT, environment, run

programs = environment("pyqt6", "test-all", "lint")
for program, *arguments in (
    ("ruff", "check"),
    ("ruff", "format", "--check"),
    ("mypy",),
    ("lint-imports",),
    ("npe2", "validate", "napari_pmrseg/napari.yaml"),
):
    run(programs / program, *arguments, cwd=ROOT)
