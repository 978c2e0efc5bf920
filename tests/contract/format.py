"""What the tests know of a format: one row of the registry."""

import json
from collections.abc import Callable
from dataclasses import dataclass

OPTIMIZER = "--optimizer"


@dataclass(frozen=True)
class Format:
    """Paths are those of `sample`, as `modelfs ls` prints them."""

    name: str
    sample: str  # the fixture that is edited; the smaller, the quicker the fault sweep
    others: tuple  # globs of the fixtures that are only read

    judge: str  # the environment of the two functions below, which lie in loaders/judges/
    reader: str  # model -> {key: SHA-256 of the values, or None if they are not numbers}
    loader: tuple  # a function that loads a model as its users do, and its further arguments

    rename: tuple  # a folder or tensor, and a free name for it
    swap: tuple  # two folders or tensors that can take each other's names
    overwrite: tuple  # tensors; in a sharded model, of different shards
    add: str | None = None  # None if the format refuses a new tensor
    remove: str | None = None  # a path or OPTIMIZER; None if the sample can lose nothing
    document: Callable | None = None  # edits something in the .modelfs/meta that it is given

    across_files: tuple = ()  # the kinds of edit (see edits.py) that replace several files
    uses_worker: bool = False  # whether libhdf5 reads it
    is_patched: bool = False  # whether -o inplace patches every rename
    patched_name: str | None = None  # otherwise, a new name for rename[0] that is still patched

    def __str__(self):
        return self.name


def name_model(meta):
    (meta / "name").write_text("other\n")


def annotate(pattern):
    """Adds a member to each JSON document that matches the glob."""

    def change(meta):
        paths = list(meta.glob(pattern))
        assert paths
        for path in paths:
            path.write_text(json.dumps({**json.loads(path.read_text()), "note": "edited"}))

    return change
