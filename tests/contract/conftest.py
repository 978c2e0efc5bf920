import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import pytest

from support.tree import read_table, snapshot

from .edits import Tensor
from .format import Format
from .formats import FORMATS


@dataclass
class Subject:
    """A model of one format, as modelfs lists it and as the real framework finds it."""

    format: Format
    path: Path
    modelfs: object
    judge: object

    def __fspath__(self):
        return str(self.path)

    def at(self, path):
        return Subject(self.format, path, self.modelfs, self.judge)

    def tensors(self):
        """{path: Tensor}. The hashes are the real reader's, which must find no other tensor."""
        hashes = self.judge(self.format.reader, self.path)
        rows = read_table(self.modelfs("cat", self.path, ".modelfs/tensors.tsv").stdout)
        assert {unquote(row["key"]) for row in rows} == hashes.keys() != set()
        return {
            row["path"]: Tensor(
                row["dtype"],
                row["shape"],
                int(row["bytes"]),
                row["role"],
                hashes[unquote(row["key"])],
            )
            for row in rows
        }

    def loaded(self):
        function, *more = self.format.loader
        return self.judge(function, self.path, *more)

    def stored(self):
        """Every byte in the folder around the model, leftovers included."""
        return snapshot(self.path.parent)

    def weight_files(self):
        files = filter(Path.is_file, self.path.parent.rglob("*"))
        return [path for path in files if path.suffix != ".json"]

    def largest_file(self):
        """Not a shard index, which in a tiny model can be larger than the shards."""
        return max(self.weight_files(), key=os.path.getsize)


@pytest.fixture
def subject(copy_model, modelfs, judge):
    """subject(format) is a writable copy of its sample, or of another fixture."""

    def make(row, name=None):
        return Subject(row, copy_model(name or row.sample), modelfs, judge(row.judge))

    return make


@pytest.fixture(params=FORMATS, ids=str)
def row(request):
    return request.param


@pytest.fixture
def model(subject, row):
    return subject(row)


@pytest.fixture(params=["command", "mount"])
def mv(request, modelfs):
    """mv(model, old, new, *options) renames in one of the two ways, and says if it was accepted."""

    def by_command(model, old, new, *options):
        flags = [word for option in options for word in ("-o", option)]
        done = modelfs("mv", model, old, new, *flags, status=None)
        assert done.returncode == 0 or (done.returncode in (1, 2) and done.stderr)
        return done.returncode == 0

    def by_mount(model, old, new, *options):
        if modelfs("ls", model, status=None).returncode != 0:
            return False
        with request.getfixturevalue("mount")(model, *options) as mnt:
            done = modelfs.run("mv", "-T", mnt / old, mnt / new, status=None)
        return done.returncode == 0

    return by_command if request.param == "command" else by_mount
