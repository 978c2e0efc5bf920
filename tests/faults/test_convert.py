"""Under any fault, convert leaves its source alone, and a whole new model or none."""

import os
import shutil

import pytest

from support.settings import LONG
from support.tree import read_tree

from .sweep import ERRNOS, sweep
from .trial import leftovers, visible

NAMES = ["new/", "new.safetensors", "new.pt", "new.npz", "new.h5"]
MATRIX = [(name, fault) for name in NAMES for fault in ("EIO", "ENOSPC", "ctrl-c", "kill")]
QUICK = [("new/", "kill"), ("new.h5", "ENOSPC")]


@pytest.mark.parametrize(("name", "fault"), MATRIX if LONG else QUICK)
def test_a_new_model_is_whole_or_absent(trial, record_property, name, fault):
    trial = trial("safetensors_shards-mv")
    options = ["--dtype=float16", *(["--max-shard-size=100"] if name.endswith("/") else [])]

    def convert(fault="none", number=0):
        trial.remove("[!.]*")
        shutil.copytree(trial.old, trial.folder, dirs_exist_ok=True)
        words = ["convert", *options, trial.model, f"{trial.folder}/{name}"]
        return trial.command(*words, fault=fault, number=number)

    calls = convert().calls
    converted = read_tree(trial.folder)

    def attempt(number):
        outcome = convert(fault, number)
        assert outcome.struck()
        found = visible(trial.folder)
        if outcome.status == 0:
            assert found == converted
        elif fault in ERRNOS:
            assert os.strerror(ERRNOS[fault]) in outcome.complaint
            assert found == visible(trial.old)
        else:
            assert found in (converted, visible(trial.old))
        assert (convert().status, leftovers(trial.folder)) == (0, [])

    sweep(calls, fault, attempt, record_property)
