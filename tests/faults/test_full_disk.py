"""A real filesystem with no room, then with one page more, and so on until the edit fits."""

import errno
import itertools
import os

import pytest

from contract.edits import CASES
from support.models import fixture
from support.settings import LONG

from .trial import leftovers, visible

PAGE = os.sysconf("SC_PAGE_SIZE")
QUICK = ["hdf5-add", "checkpoint-overwrite", "safetensors_shards-rename", "keras-mv"]
QUICK += ["keras_shards-inplace"]


@pytest.fixture
def small_disk(root, run, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=1m", "small", disk)
    yield disk
    run("umount", "--lazy", disk)


def leave_free(disk, pages):
    """The filler has no name, and gives the room back when it is closed."""
    filler = os.fdopen(os.open(disk, os.O_TMPFILE | os.O_WRONLY), "wb")
    os.posix_fallocate(filler.fileno(), 0, (os.statvfs(disk).f_bfree - pages) * PAGE)
    return filler


@pytest.mark.parametrize("name", CASES if LONG else QUICK)
def test_an_edit_that_does_not_fit_changes_nothing(trial, small_disk, record_property, name):
    trial = trial(name)
    for pages in itertools.count():
        trial.reset()
        with leave_free(small_disk, pages):
            try:
                outcome = trial.edit(afterwards=trial.discard)
            except OSError as error:  # an edit that is held takes room too
                assert error.errno == errno.ENOSPC
            else:
                if outcome.status == 0:
                    break
                assert os.strerror(errno.ENOSPC) in outcome.complaint
        assert visible(small_disk) == visible(trial.old)
        assert not leftovers(small_disk)
    assert pages > 0
    assert trial.verdict() == "new"
    record_property("points", pages)


@pytest.mark.parametrize("name", ["new/", "new.pt", "new.npz", "new.h5"])
def test_a_conversion_that_does_not_fit_leaves_nothing(modelfs, small_disk, name):
    command = ["convert", "--dtype=float16", fixture("llama_float32"), f"{small_disk}/{name}"]
    for pages in itertools.count(0, 1 if LONG else 3):
        with leave_free(small_disk, pages):
            done = modelfs(*command, status=None)
        if done.returncode == 0:
            break
        assert os.strerror(errno.ENOSPC) in done.stderr
        assert os.listdir(small_disk) == []
    assert pages > 0
    modelfs("check", small_disk / name)
