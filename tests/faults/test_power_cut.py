"""A power cut loses whatever has not been synced, so the order of the calls must allow for that."""

import os

import pytest

from contract.edits import CASES

from .trial import is_switch, switches

CHANGES = {"create", "pwrite64", "copy_file_range", "ftruncate", "fchmod", "fchown", "fsetxattr"}


def folder_of(path):
    return os.path.dirname(path) or "."


def is_note(path):
    return path.endswith(".intent")


def check_order(calls, note=None, unsynced=()):
    """Follows what a cut could lose. `note` is one that is on disk before the first call."""
    files, folders = set(), set(unsynced)
    left = total = len(switches(calls))
    for call in calls:
        path = call.paths[-1]
        if call.name == "fsync":
            files.discard(path)
            folders.discard(path)
        elif is_switch(call):
            assert not files, f"{call} comes before these files are synced"
            assert not folders, f"{call} could reach the disk before an earlier step"
            assert note or total == 1, f"{call} is one of several, with no note"
            folders.add(folder_of(path))
            left -= 1
        elif call.name == "unlinkat" and path == note:
            assert (left, folders) == (0, set()), "the note could go before the last switch"
            note = None
        elif call.name in CHANGES and not path.endswith(" (deleted)"):
            files.add(path)
            if call.name == "create" and is_note(path):
                assert files == {path}, "the note could name a file that is not synced"
                folders.add(folder_of(path))
                note = path
    assert (files, folders, note) == (set(), set(), None), "success is reported too early"
    return total


COPIES = [
    name for name, case in CASES.items() if case.edit.kind != "rename" and not case.edit.in_place
]


@pytest.mark.parametrize("name", COPIES)
def test_each_step_is_on_disk_before_the_next(trial, name):
    assert check_order(trial(name).sound.calls) > 0


@pytest.mark.parametrize("name", ["safetensors-mv", "tf1_saved_model-mv", "checkpoint-overwrite"])
def test_no_sync_is_spare(trial, name):
    """Which also shows that check_order can fail."""
    calls = trial(name).sound.calls
    syncs = [call for call in enumerate(calls) if call[1].name == "fsync"]
    assert syncs
    for index, _ in syncs:
        with pytest.raises(AssertionError):
            check_order(calls[:index] + calls[index + 1 :])


@pytest.mark.parametrize("switched", [1, 2])
def test_a_repair_first_syncs_what_the_killed_commit_did_not(trial, switched):
    trial = trial("tf1_saved_model-mv")
    calls = trial.sound.calls
    (note,) = {call.paths[0] for call in calls if is_note(call.paths[0])}
    last = switches(calls)[switched - 1]
    trial.reset()
    trial.edit("kill", last + 1)
    repair = trial.command("check", "--fix", trial.model)
    unsynced = {folder_of(calls[last - 1].paths[-1])}
    assert check_order(repair.calls, note, unsynced) == 2 - switched
