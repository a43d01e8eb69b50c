"""Set everything up, and check style, types, layering and the manifest: python3 scripts/lint.py"""

from environment import ROOT, developer_environment, run

programs = developer_environment()
for program, *arguments in (
    ("ruff", "check"),
    ("ruff", "format", "--check"),
    ("mypy",),
    ("lint-imports",),
    ("npe2", "validate", "napari_pmrseg/napari.yaml"),
):
    run(programs / program, *arguments, cwd=ROOT)
