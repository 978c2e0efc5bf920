"""A mount does not get in the way of Keras, and does not undo what Keras saves."""

import errno

import pytest

from support.tree import snapshot


def read_or_errno(path):
    try:
        return path.read_bytes()
    except OSError as error:
        return error.errno


@pytest.mark.parametrize("name", ["net.h5", "net.keras", "net_savedmodel"])
def test_keras_saves_over_a_mounted_model(tf219, mount, copy_model, run, modelfs, name):
    model = copy_model(name)
    mnt = mount(model, "edit")
    old = (mnt / "head/bias").read_bytes()
    run("mv", mnt / "conv", mnt / "held")

    assert tf219("company.save_over", model, [1.0, 2.0]) == [1.0, 2.0]
    saved = snapshot(model)
    # Keras rewrites a single file in place, but replaces a SavedModel's variables.
    assert read_or_errno(mnt / "head/bias") == (old if model.is_dir() else errno.ESTALE)
    run("mv", mnt / "head", mnt / "top", status=1)
    assert "by another program" in modelfs("umount", mnt, status=1).stderr
    modelfs("umount", "--discard", mnt)
    assert snapshot(model) == saved
