"""What other programs do to a model's files loses neither their work nor ours."""

import os

from .edits import moved, overwrite


def paths(modelfs, model):
    return dict.fromkeys(modelfs("ls", model).stdout.splitlines())


def renamed(modelfs, model):
    return moved(paths(modelfs, model), dict([model.format.rename]))


def test_a_file_that_is_being_written_is_not_replaced(model, mv):
    before = model.stored()
    with model.largest_file().open("r+b"):
        assert not mv(model, *model.format.rename)
    assert model.stored() == before
    with model.largest_file().open("rb"):
        assert mv(model, *model.format.rename)


def test_held_edits_outlast_changes_to_attributes(model, modelfs, mount, run, tmp_path):
    expected = renamed(modelfs, model)
    file = model.largest_file()
    state = file.stat()
    changes = [
        lambda: file.chmod(state.st_mode),
        lambda: os.chown(file, state.st_uid, state.st_gid),
        lambda: (os.link(file, tmp_path / "link"), os.unlink(tmp_path / "link")),
        lambda: os.setxattr(file, "user.origin", b"here"),
        lambda: os.utime(file, ns=(1, state.st_mtime_ns)),
        lambda: run("touch", "-a", file),
    ]
    with mount(model, "edit") as mnt:
        os.rename(*(mnt / name for name in model.format.rename))
        tree = mnt.tree()
        for change in changes:
            ctime = file.stat().st_ctime_ns
            while file.stat().st_ctime_ns == ctime:
                change()
            assert mnt.tree() == tree
    assert paths(modelfs, model) == expected
    assert os.getxattr(file, "user.origin") == b"here"


def test_the_later_editor_is_refused(model, modelfs, mount, run):
    expected = renamed(modelfs, model)
    old, new = model.format.rename
    with mount(model, "edit") as first:
        os.rename(first / old, first / new)
        reason = f"the mount at {first} holds edits"
        assert reason in modelfs("mv", model, old, "other", status=1).stderr
        for mode in ("rw", "edit"):
            with mount(model, mode) as second:
                run("mv", second / old, second / "other", status=1)
                assert reason in second.log()
    assert paths(modelfs, model) == expected


def test_a_reader_keeps_the_old_model_through_our_commits(model, modelfs, mount):
    with mount(model, "ro") as reader:
        tree = reader.tree()
        modelfs("mv", model, *model.format.rename)
        with mount(model, "edit") as editor:
            (edit,) = overwrite(
                moved(dict.fromkeys(model.format.overwrite), dict([model.format.rename]))
            )
            edit.change(editor)
        assert reader.tree() == tree
