"""Reads folders and tables into values that compare with ==."""

import os
from pathlib import Path


def read_table(text):
    """Tab-separated text with a header, as a list of {column: text}."""
    header, *rows = (line.split("\t") for line in text.split("\n") if line)
    return [dict(zip(header, row, strict=True)) for row in rows]


def read_tree(root, folders=False, shapes=False):
    """Maps each relative path below root to a file's bytes or a symlink's target (a str).

    With folders, each folder is there too, as None. /.shapes is left out unless asked for.
    """
    tree = {}
    pending = [""]
    while pending:
        prefix = pending.pop()
        for entry in list(os.scandir(Path(root, prefix))):
            path = prefix + entry.name
            if entry.is_symlink():
                tree[path] = os.readlink(entry)
            elif entry.is_dir():
                pending.append(path + "/")
                if folders:
                    tree[path] = None
            elif shapes or path != ".shapes":
                tree[path] = Path(entry).read_bytes()
    return tree


def snapshot(model):
    """All that is stored in a model's file or folder, to show that it has not changed."""
    model = Path(model)
    return read_tree(model, folders=True) if model.is_dir() else model.read_bytes()
