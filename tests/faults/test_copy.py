"""Under any fault, output= leaves the original alone, and a whole copy or none."""

import os
import shutil
import signal

import pytest

from contract.edits import CASES
from contract.formats import FORMATS
from support.settings import LONG
from support.tree import read_tree

from .sweep import ERRNOS, sweep
from .trial import leftovers, visible

MATRIX = [(f"{row}-mv", fault) for row in FORMATS for fault in ("EIO", "ENOSPC", "ctrl-c", "kill")]
QUICK = [("safetensors-mv", "ctrl-c")]


def unwrap(folder):
    """The copy of an index and its shards is a folder, where the sample lies beside its shards."""
    wrapper = folder.rename(folder.with_name("wrapper"))
    moved = [path.rename(folder.with_name(path.name)) for path in list(wrapper.iterdir())]
    wrapper.rmdir()
    return moved


@pytest.mark.parametrize(("name", "fault"), MATRIX if LONG else QUICK)
def test_a_copy_is_whole_or_absent(trial, record_property, name, fault):
    trial = trial(name)
    verb, _, *operands = CASES[name].edit.command
    original = trial.folder / "original" / trial.model.name

    unwrapped = []

    def copy(fault="none", number=0):
        while unwrapped:  # hidden files too go with the copy that held them
            unwrapped.pop().unlink(missing_ok=True)
        trial.remove("[!.]*")
        shutil.copytree(trial.old, original.parent)
        arguments = [verb, original, *operands, "-o", f"output={trial.model}"]
        outcome = trial.command(*arguments, fault=fault, number=number)
        assert read_tree(original.parent) == visible(trial.old)
        trial.remove("original")
        if trial.model.is_dir() and original.name in visible(trial.old):
            unwrapped.extend(unwrap(trial.model))
        return outcome

    def attempt(number):
        trial.remove("*")
        outcome = copy(fault, number)
        assert outcome.struck()
        if outcome.status == 0:
            assert trial.verdict() == "new"
        elif fault == "kill":
            assert not trial.model.exists() or trial.verdict()
            assert (copy().status, leftovers(trial.folder)) == (0, [])
        elif fault == "ctrl-c":
            assert outcome.status == 128 + signal.SIGINT
            assert not leftovers(trial.folder)
            assert not trial.model.exists() or trial.verdict() == "new"
        else:
            assert os.strerror(ERRNOS[fault]) in outcome.complaint
            assert not list(trial.folder.glob("[!.]*"))

    sweep(copy().calls, fault, attempt, record_property)
