"""Each system call of an edit fails in turn, and the process is killed at each in turn."""

import errno
import os
import signal

import pytest

from contract.edits import CASES, PATCHES
from contract.formats import FORMATS
from support.settings import LONG

from .sweep import ERRNOS, sweep
from .trial import KILLED, leftovers, shown, sync, visible

HALF_MADE = "the edit is made, but not yet safe on disk (run modelfs check --fix)"

QUICK = [
    *((f"{row}-mv", "kill") for row in FORMATS),
    ("npz-cp", "ENOSPC"),
    ("hdf5-rename", "ENOSPC"),
    ("hdf5-rename", "kill-worker"),
    ("keras-overwrite", "ENOSPC"),
    ("checkpoint-overwrite", "kill"),
    ("checkpoint-overwrite", "EIO"),
    ("tf1_checkpoint-mv", "EIO"),
    ("safetensors_shards-rename", "kill"),
    ("safetensors_shards-rename", "ENOSPC"),
    ("safetensors_shards-inplace", "kill"),
    ("safetensors-inplace_rename", "ENOSPC"),
]
MATRIX = [
    (name, fault)
    for name, case in CASES.items()
    for fault in ("EIO", "ENOSPC", "kill", "dead-disk", "kill-worker", "ctrl-c")
    if fault != "kill-worker" or case.format.uses_worker
    if fault != "ctrl-c" or case.edit.command
    if fault != "dead-disk" or case.edit.kind in ("mv", "overwrite", "inplace", "patch")
]


def check_report(outcome, fault, verdict):
    """Success means the new model. A failure names its cause, and says if the edit was made."""
    assert outcome.struck()
    if outcome.status == 0:
        assert verdict == "new"
    elif fault == "kill":
        assert outcome.status == KILLED
    elif fault == "ctrl-c":
        assert outcome.status == 128 + signal.SIGINT
        assert verdict != "interrupted"
    else:
        cause = os.strerror(ERRNOS[fault]) if fault in ERRNOS else "stopped answering"
        assert cause in outcome.complaint
        assert (HALF_MADE in outcome.complaint) == (verdict != "old"), outcome.complaint


def views(trial):
    """What a mount shows of the old model and of the new."""
    found = {}
    for age, state in (("old", trial.old), ("new", trial.new)):
        trial.reset(state)
        with trial.mounted("ro") as mnt:
            found[age] = shown(mnt)
    return found


def check_mount(trial, mnt, verdict, view):
    """It shows the disk and its held edits. Once the disk is well, the edit goes through."""
    edit = trial.case.edit
    assert shown(mnt) == view["old" if verdict == "old" and not edit.is_held else "new"]
    assert bool(mnt.report("pending")) == (verdict == "old" and edit.is_held)
    if verdict == "old":
        (sync if edit.is_held else edit.change)(mnt)
    elif verdict == "interrupted":
        # It exits 1 if the model has some other problem.
        trial.modelfs("check", "--fix", trial.model, status=None)
    assert trial.verdict() == "new"
    assert verdict == "new" or not leftovers(trial.folder)
    assert shown(mnt) == view["new"]


def check_disk(trial, outcome, fault):
    verdict = trial.verdict()
    check_report(outcome, fault, verdict)
    if verdict == "old" and fault not in ("kill", "dead-disk"):
        assert visible(trial.folder) == visible(trial.old)
        assert not leftovers(trial.folder)
    assert fault != "ctrl-c" or not leftovers(trial.folder)
    return verdict


@pytest.mark.parametrize(("name", "fault"), MATRIX if LONG else QUICK)
def test_an_edit_leaves_the_old_model_or_the_new(trial, record_property, name, fault):
    trial = trial(name)
    outlives = trial.case.edit.change and fault != "kill"
    view = views(trial) if outlives else None

    def look_at_mount(mnt, outcome):
        assert outcome.status in (0, ERRNOS.get(fault, errno.EIO)), outcome.complaint
        check_mount(trial, mnt, check_disk(trial, outcome, fault), view)

    def attempt(number):
        trial.reset()
        outcome = trial.edit(fault, number, look_at_mount)
        if not outlives:
            check_disk(trial, outcome, fault)

    sweep(trial.sound.calls, fault, attempt, record_property)
    record_property("states", trial.count_states())


ACROSS_FILES = [f"{row}-{kind}" for row in FORMATS for kind in row.across_files]
REPAIRS = [(name, fault) for name in ACROSS_FILES + PATCHES for fault in ("EIO", "ENOSPC", "kill")]
QUICK_REPAIRS = [("tf1_checkpoint-mv", "EIO"), ("safetensors-inplace", "kill")]
QUICK_REPAIRS += [("gguf-inplace", "EIO")]


@pytest.mark.parametrize(("name", "fault"), REPAIRS if LONG else QUICK_REPAIRS)
def test_the_repair_survives_the_same_faults(trial, record_property, name, fault):
    trial = trial(name)

    def repair(fault="none", number=0):
        trial.reset(interrupted)
        return trial.command("check", "--fix", trial.model, fault=fault, number=number)

    def attempt(number):
        outcome = repair(fault, number)
        verdict = trial.verdict()
        assert outcome.struck()
        # Even a sound repair exits 1 if the model has some other problem.
        succeeded = outcome.status == 0 or outcome.complaint.endswith(sound.complaint)
        assert verdict in (("new",) if succeeded else ("new", "interrupted"))
        if not succeeded and outcome.status != KILLED:
            assert os.strerror(ERRNOS[fault]) in outcome.complaint

    trial.reset()
    trial.edit("kill", trial.changes()[1])
    assert trial.verdict() == "interrupted"
    interrupted = trial.keep("interrupted")
    sound = repair()
    sweep(sound.calls, fault, attempt, record_property)
    record_property("states", trial.count_states())


@pytest.mark.parametrize("name", CASES if LONG else ["checkpoint-overwrite", "saved_model-mv"])
def test_the_next_edit_clears_what_a_kill_has_left(trial, name):
    trial = trial(name)
    trial.reset()
    trial.edit("kill", trial.changes()[0])
    assert leftovers(trial.folder)
    assert trial.edit().status == 0
    assert (trial.verdict(), leftovers(trial.folder)) == ("new", [])
