"""How a project lies on disk. docs/project.md describes the files."""
