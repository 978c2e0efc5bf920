"""Finds and copies the models that tests use."""

import re
import shutil
import stat
from pathlib import Path

import pytest

from .settings import FIXTURES, PUBLIC
from .tree import read_table

NO_PUBLIC_MODELS = f"there are no public models in {PUBLIC}"


def fixture(name):
    """A bundled model by its name, such as "net.h5" or "sharded". Copy it before editing it."""
    (path,) = (folder / name for folder in FIXTURES.glob("*/models") if (folder / name).exists())
    return path


def fixture_names(pattern):
    """The names of the bundled models that match a glob, for parametrize."""
    names = sorted(path.name for path in FIXTURES.glob(f"*/models/{pattern}"))
    assert names, f"no fixture matches {pattern}"
    return [name for name in names if name != "README.md"]


def companions(path):
    """The files beside a model's file that belong to it: shards, or a checkpoint's parts."""
    stem = re.sub(r"\.(weights\.json|index)$", "", path.name)
    if stem == path.name and path.exists():
        return []
    pattern = re.compile(re.escape(stem) + r"(_\d{5}\.weights\.h5|\.(index|meta|data-.*))")
    return [other for other in path.parent.iterdir() if pattern.fullmatch(other.name)]


def copy(source, target):
    """Copies a model, with its companions, and makes the copy writable."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, copy_function=shutil.copyfile)
        for folder in [target, *filter(Path.is_dir, target.rglob("*"))]:
            folder.chmod(folder.stat().st_mode | stat.S_IWUSR)
        return target
    for other in companions(source):
        shutil.copyfile(other, target.parent / other.name)
    if source.exists():
        shutil.copyfile(source, target)
    return target


def public(path):
    """A public model by its path in the collection. Skips the test if that is absent."""
    if not PUBLIC.is_dir():
        pytest.skip(NO_PUBLIC_MODELS)
    return PUBLIC / path


class PublicModel:
    """A row of the collection's INDEX.tsv or MORE.tsv."""

    def __init__(self, row):
        self.row = row
        self.kind = row["kind"]
        self.path = PUBLIC / row["path"]

    def expected(self):
        """What the format's own reader finds: {key: {dtype, shape, nbytes, sha256}}."""
        table = (PUBLIC / self.row["expected"]).read_text(errors="surrogateescape")
        return {row["key"]: row for row in read_table(table)}


def public_rows():
    tables = [(PUBLIC / name).read_text() for name in ("INDEX.tsv", "MORE.tsv")]
    return [row for table in tables for row in read_table(table)]


def public_models(*kinds):
    """For parametrize: the public models of these kinds (or all) that have an expected table."""
    if not PUBLIC.is_dir():
        return [pytest.param(None, id="public", marks=pytest.mark.skip(reason=NO_PUBLIC_MODELS))]
    rows = [
        row
        for row in public_rows()
        if (not kinds or row["kind"] in kinds) and row["expected"].endswith(".tsv")
    ]
    assert rows, f"no public model is of the kinds {kinds}"
    return [pytest.param(PublicModel(row), id=row["path"]) for row in rows]


def flip_bit(path, place, bit=0x01):
    """Damages a file at an offset, or where some bytes first occur."""
    content = bytearray(path.read_bytes())
    content[content.index(place) if isinstance(place, bytes) else place] ^= bit
    path.write_bytes(content)
