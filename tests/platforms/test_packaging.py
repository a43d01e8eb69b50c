"""The version that each kind of source gives, and the terms that the installer shows."""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from packaging.version import Version

from pmrseg.models.library import find_model, model_files

ROOT = Path(__file__).parents[2]


def git(folder, *arguments):
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    return subprocess.check_output(["git", *author, *arguments], cwd=folder, text=True).strip()


def version_of(folder):
    command = [sys.executable, "-m", "hatchling", "version"]
    return Version(subprocess.check_output(command, cwd=folder, text=True))


def archive_of(repository):
    git(repository, "archive", "--output=../archive.zip", "HEAD")
    shutil.unpack_archive(repository.with_name("archive.zip"), repository.with_name("archive"))
    return repository.with_name("archive")


@pytest.fixture
def repository(tmp_path):
    """A repository of two commits and no tag, with the files that decide this project's version."""
    pytest.importorskip("hatch_vcs")
    if not shutil.which("git") or "$Format" not in (ROOT / ".git_archival.txt").read_text():
        pytest.skip("needs git, and a clone instead of a source archive")
    folder = tmp_path / "repository"
    git(tmp_path, "init", "--quiet", folder.name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitattributes", ".git_archival.txt"):
        shutil.copy(ROOT / name, folder)
    git(folder, "add", ".")
    git(folder, "commit", "--quiet", "--message=First")
    git(folder, "commit", "--quiet", "--allow-empty", "--message=Second")
    return folder


def test_without_a_tag_each_source_names_the_commit_and_sorts_above_the_first_release(repository):
    git(repository.parent, "clone", "--quiet", "--depth=1", repository.as_uri(), "shallow")
    sources = [repository, repository.with_name("shallow"), archive_of(repository)]
    versions = [version_of(source) for source in sources]
    commit = git(repository, "rev-parse", "--short=7", "HEAD")
    assert all(version.local.startswith(f"g{commit}") for version in versions)
    assert min(versions) > Version("0.1.0")
    assert len({version.base_version for version in versions}) == 1


def test_a_tag_is_the_version_of_a_clone_and_of_an_archive(repository):
    git(repository, "tag", "v7.3.1")
    assert version_of(repository) == version_of(archive_of(repository)) == Version("7.3.1")


def test_the_installer_shows_every_bundled_models_terms():
    installer_terms = runpy.run_path(ROOT / "installer/terms.py")["installer_terms"]
    paragraphs = [" ".join(text.split()) for text in installer_terms(ROOT).split("\n\n")]
    assert "not a certified medical device" in paragraphs[0]
    for path in model_files():
        terms = find_model(path).card.terms
        assert terms and any(path.stem in text and terms in text for text in paragraphs)
