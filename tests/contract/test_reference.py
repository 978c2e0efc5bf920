"""Seeded random edits, on a mount and on a plain folder that starts as its copy."""

import os
import random

import pytest

from support.settings import LONG
from support.tree import read_tree

from .formats import FORMATS

MODELS = [*(row.sample for row in FORMATS), "tf215_module"]
SEEDS = range(20 if LONG else 1)
RENAMES = 25 if LONG else 6  # that each run must see accepted
MOST_STEPS = 60 * RENAMES
WORDS = ["a", "b", "kernel", "dense", "dense_1", "x-y", "Adam", "optimizer", "0"]


def plain_copy(mnt, folder):
    folder.mkdir()
    for path, content in sorted(mnt.tree(folders=True).items()):
        if content is None:
            (folder / path).mkdir()
        else:
            (folder / path).write_bytes(content)
    return folder


def unmarked(tree):
    """The files, less the marks, which a new mount works out afresh."""
    return sorted(
        ("/".join(part.rstrip("@").split("~")[0] for part in path.split("/")), content)
        for path, content in tree.items()
        if content is not None
    )


def random_rename(rng, tree):
    path = rng.choice(sorted(tree))
    folders = ["", *(f"{other}/" for other in sorted(tree) if tree[other] is None)]
    own_folder = path[: path.rfind("/") + 1]
    folder = rng.choice(folders) if rng.random() < 0.3 else own_folder
    return path, folder + rng.choice([*WORDS, f"n{rng.randrange(1000)}"])


def random_operation(rng, tree, edits):
    """A function of the root that it is to work in. Only a rename is named."""
    path, new = random_rename(rng, tree)
    content = tree[path] or b""
    data = rng.randbytes(len(content) + (rng.random() < 0.2))
    offset = rng.randrange(len(content) + 1)

    def patch(root):
        with (root / path).open("r+b", buffering=0) as file:
            os.pwrite(file.fileno(), data[offset : offset + 3], offset)

    def rename(root):
        os.rename(root / path, root / new)

    folders = [lambda root: os.mkdir(root / new), lambda root: os.rmdir(root / path)]
    writes = [
        lambda root: (root / path).write_bytes(data),
        patch,
        lambda root: os.unlink(root / path),
    ]
    return rng.choice([rename] * 6 + folders + (writes if edits else []))


def succeeds(operation, root):
    try:
        operation(root)
    except OSError as error:
        assert error.strerror not in ("Input/output error", "Invalid cross-device link")
        return False
    return True


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("mode", ["rw", "edit"])
@pytest.mark.parametrize("name", MODELS)
def test_a_mount_agrees_with_a_folder_or_refuses(
    mount, copy_model, modelfs, run, tmp_path, name, mode, seed
):
    rng = random.Random(f"{name} {mode} {seed}")
    model = copy_model(name)
    mnt = mount(model, mode)
    folder = plain_copy(mnt, tmp_path / "plain")
    tree = saved = read_tree(folder, folders=True)
    renames = 0
    for step in range(MOST_STEPS):
        operation = random_operation(rng, tree, mode == "edit" and len(unmarked(tree)) > 1)
        if succeeds(operation, mnt.path):
            operation(folder)
        before, tree = tree, read_tree(folder, folders=True)
        renames += operation.__name__ == "rename" and unmarked(tree) != unmarked(before)
        assert mnt.tree(folders=True) == tree, mnt.log()
        if step % 10 == 9 and run("sync", mnt, status=None).returncode == 0:
            saved = tree
        if step % 10 == 9 and renames >= RENAMES:
            break
    assert renames >= RENAMES
    modelfs("umount", "--discard", mnt)
    assert unmarked(mount(model).tree()) == unmarked(saved)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", [*MODELS, "tf215_dup_custom", "k3_func.weights.h5"])
def test_renames_stay_and_can_be_undone(mount, copy_model, name, seed):
    rng = random.Random(f"{name} {seed}")
    model = copy_model(name)
    mnt = mount(model)
    first = mnt.tree(folders=True)
    done = []
    for _ in range(MOST_STEPS):
        if len(done) == RENAMES:
            break
        tree = mnt.tree(folders=True)
        old, new = random_rename(rng, tree)
        if new not in tree and succeeds(lambda root: os.rename(root / old, root / new), mnt.path):  # noqa: B023
            done.append((old, new))
    assert len(done) == RENAMES
    with mount(model, "ro") as again:
        assert unmarked(again.tree()) == unmarked(mnt.tree())

    for old, new in reversed(done):
        assert succeeds(lambda root: os.rename(root / new, root / old), mnt.path), mnt.log()  # noqa: B023
    mnt.unmount()
    assert mount(model).tree(folders=True) == first
