"""An accepted edit is exactly what was asked, and loads. Any other changes nothing."""

import re

import pytest

from .edits import CASES, filling, moved, overwrite, write_new_tensor
from .formats import FORMATS

FOREIGN = b"These bytes are somebody else's.".ljust(512, b".")


@pytest.mark.parametrize("name", CASES)
def test_an_accepted_edit_is_exact_and_loads(subject, request, modelfs, name):
    edit = CASES[name].edit
    model = subject(CASES[name].format)
    tensors, loaded = model.tensors(), model.loaded()
    if edit.command:
        modelfs(*edit.words(model))
    else:
        with request.getfixturevalue("mount")(model, *edit.mount_options()) as mnt:
            edit.change(mnt)
    assert model.tensors() == edit.expect(tensors)
    assert model.loaded() != loaded
    assert not [path for path in model.stored() if ".modelfs-" in path]


def test_a_rename_and_back_gives_the_first_model(model, mv):
    old, new = model.format.rename
    first = model.tensors(), model.loaded()
    assert mv(model, old, new)
    assert mv(model, new, old)
    assert (model.tensors(), model.loaded()) == first


def test_a_command_swaps_two_names_in_one_commit(model, modelfs):
    a, b = model.format.swap
    tensors = model.tensors()
    steps = [(a, "T"), (b, a), ("T", b)]
    modelfs("rename", model, *(rf"s,^{re.escape(old)}(/|$),{new}\1," for old, new in steps))
    assert model.tensors() == moved(tensors, {a: b, b: a}) != tensors


def test_a_refused_rename_changes_nothing(model, mv):
    before = model.stored()
    old = model.format.rename[0]
    first, second, *_ = model.tensors()
    assert not mv(model, first, second)
    assert not mv(model, old, "new\nline")
    assert not mv(model, "absent", "present")
    assert model.stored() == before


@pytest.mark.parametrize("row", [row for row in FORMATS if not row.add], ids=str)
def test_a_format_that_takes_no_new_tensor_refuses_one(model, mount):
    before = model.stored()
    with mount(model, "edit") as mnt:
        with pytest.raises(PermissionError):
            write_new_tensor(mnt, "extra")
        assert "refused" in mnt.log()
    assert model.stored() == before


@pytest.mark.parametrize("ending", ["commit", "discard"])
def test_held_edits_show_at_once_and_are_stored_together(model, mount, modelfs, run, ending):
    old, new = model.format.rename
    (write,) = overwrite(model.format.overwrite)
    tensors, before = model.tensors(), model.stored()
    mnt = mount(model, "edit")
    write.change(mnt)
    run("mv", mnt / old, mnt / new)

    expected = moved(write.expect(tensors), {old: new})
    assert mnt.tensors().keys() == expected.keys()
    for path in moved(dict.fromkeys(model.format.overwrite), {old: new}):
        assert (mnt / path).read_bytes() == filling(expected[path].size)
    assert model.stored() == before

    if ending == "commit":
        modelfs("umount", mnt)
        assert model.tensors() == expected
        assert model.loaded()
    else:
        modelfs("umount", "--discard", mnt)
        assert model.stored() == before


def test_output_edits_a_copy(model, mv, tmp_path):
    old, new = model.format.rename
    before = model.stored()
    copy = model.at(tmp_path / "out" / model.path.name)
    copy.path.parent.mkdir()
    assert mv(model, old, new, f"output={copy.path}")
    assert model.stored() == before
    if model.path.is_file() and copy.path.is_dir():  # an index and its shards
        copy.path /= model.path.name
    assert copy.tensors() == moved(model.tensors(), {old: new})
    assert copy.loaded() != model.loaded()


@pytest.mark.parametrize("place", ["before", "after"])
def test_bytes_around_a_model_survive_or_the_edit_is_refused(model, mv, place):
    file = model.largest_file()
    content = file.read_bytes()
    file.write_bytes(FOREIGN + content if place == "before" else content + FOREIGN)
    before = model.stored()
    if mv(model, *model.format.rename):
        assert file.read_bytes().startswith(FOREIGN) == (place == "before")
        assert FOREIGN in file.read_bytes()
    else:
        assert model.stored() == before


def test_other_files_beside_a_model_survive(model, mv):
    notes = model.largest_file().with_name("notes.txt")
    notes.write_bytes(FOREIGN)
    assert mv(model, *model.format.rename)
    assert notes.read_bytes() == FOREIGN
