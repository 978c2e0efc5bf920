"""-o inplace changes only metadata, in the live file, or says why it does not."""

import contextlib
import os

import pytest

from support.tree import read_tree

from .edits import lengthened, moved, overwrite
from .formats import FORMATS

pytestmark = pytest.mark.usefixtures("patchable_disk")
patched = pytest.mark.parametrize("row", [row for row in FORMATS if row.is_patched], ids=str)


def inodes(model):
    return {path: path.stat().st_ino for path in model.weight_files()}


@patched
def test_renames_keep_the_inode_and_open_files_keep_their_bytes(model, mount):
    old, new = model.format.rename
    tensors, first = model.tensors(), inodes(model)
    with mount(model, "inplace") as mnt:
        tree = mnt.tree()
        paths = [mnt / path for path in tree]
        paths += [mnt / ".modelfs/meta" / path for path in read_tree(mnt / ".modelfs/meta")]
        contents = [path.read_bytes() for path in paths]
        files = [os.open(path, os.O_RDONLY) for path in paths]
        for name in (lengthened(new), new, lengthened(new) + "_again"):
            os.rename(mnt / old, mnt / name)
            tree, tensors, old = moved(tree, {old: name}), moved(tensors, {old: name}), name
        for path, file, content in zip(paths, files, contents, strict=True):
            os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
            # A document shows the renames at once.
            assert ".modelfs" in path.parts or os.read(file, len(content) + 1) == content
            os.close(file)
        assert mnt.tree() == tree
        assert "by copy" not in mnt.log()
    assert (model.tensors(), inodes(model)) == (tensors, first)
    assert "checksum" not in model.modelfs("check", model, status=None).stdout


@pytest.mark.parametrize("row", [r for r in FORMATS if r.is_patched and r.document], ids=str)
def test_metadata_is_patched_too(model, mount):
    tensors, loaded, first = model.tensors(), model.loaded(), inodes(model)
    with mount(model, "edit", "inplace") as mnt:
        model.format.document(mnt / ".modelfs/meta")
    assert (model.tensors(), inodes(model)) == (tensors, first)
    assert model.loaded() != loaded


@patched
def test_a_file_that_is_open_or_linked_is_refused(model, modelfs, tmp_path):
    before = model.stored()
    command = ("mv", model, *model.format.rename, "-o", "inplace")
    with contextlib.ExitStack() as stack:
        for path in model.weight_files():
            stack.enter_context(path.open("rb"))
        assert "open or mapped" in modelfs(*command, status=1).stderr
    for path in model.weight_files():
        os.link(path, tmp_path / path.name)
    assert "another hard link" in modelfs(*command, status=1).stderr
    assert model.stored() == before


@pytest.mark.parametrize("row", [row for row in FORMATS if not row.is_patched], ids=str)
def test_any_other_format_is_copied_with_a_note(model, modelfs):
    old, new = model.format.rename
    done = modelfs("mv", model, old, lengthened(new), "-o", "inplace")
    assert "saved by copy, because" in done.stderr


@patched
def test_new_values_are_copied_with_a_note(model, mount, run):
    (edit,) = overwrite(model.format.overwrite)
    tensors = model.tensors()
    with mount(model, "edit", "inplace") as mnt:
        edit.change(mnt)
        run("sync", mnt)
        assert "saved by copy, because it writes, adds or removes tensors" in mnt.log()
    assert model.tensors() == edit.expect(tensors)
