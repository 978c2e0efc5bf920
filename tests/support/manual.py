"""Replays the examples of the README and the manual, and checks what they print."""

import re
import subprocess

import pytest

from . import models
from .settings import FIXTURES, ROOT
from .terminal import on_terminal

# What the examples call the fixtures that they do not call by name.
ALIASES = {
    "saved_model": "tf215_dup_custom",
    "nested_model": "tf215_dup_nested",
    "ensemble": "tf215_dup_nested",
    "slots_model": "tf215_slots_captured",
    "traced_model": "tf24_subclassed",
    "ckpt": "tf114_ckpt_adam",
    "sparse_ckpt": "tf114_ckpt_sparse",
    "second.h5": "tf215_seq_b.h5",
    "failed.h5": "tf215_failed_optimizer.h5",
    "weights.h5": "tf215_seq_weights.h5",
    "trained.h5": "tf215_seq.h5",
}


def manual_sessions():
    """The examples below one heading are one session."""
    for page in sorted(ROOT.glob("man/*.[1-8]")):
        for part in re.split(r"^\.S[hs] ", page.read_text(), flags=re.M):
            blocks = re.findall(r"^\.Bd -literal.*?\n(.*?)^\.Ed", part, re.M | re.S)
            text = "".join(block for block in blocks if block.startswith("$ "))
            text = text.replace(r"\&", "").replace(r"\e", "\\")
            if text:
                heading = part.partition("\n")[0]
                yield pytest.param(text, id=f"{page.name}: {heading}")


def copy_models_named_in(session, folder):
    names = {path.name: path.name for path in FIXTURES.glob("*/models/*")} | ALIASES
    for word in set(re.findall(r"[\w.]+", session)) & names.keys():
        models.copy(models.fixture(names[word]), folder / word)


def replay(run, session, folder):
    copy_models_named_in(session, folder)
    steps = re.split(r"^\$ ", session, flags=re.M)[1:]
    assert steps
    # A dumb terminal gets no colour and no progress bar.
    env = {"TERM": "dumb", "COLUMNS": "100", "GIT_PAGER": "cat"}
    options = {"cwd": folder, "env": env, "stderr": subprocess.STDOUT, "status": None}
    for step in steps:
        command, expected = re.split(r"(?<!\\)\n", step, maxsplit=1)
        done = on_terminal(run, "bash", "-c", command, **options)
        status, shown = done.returncode, done.stdout
        # Blanks and line breaks are free, and "..." stands for anything.
        pattern = ".*".join(re.escape("".join(part.split())) for part in expected.split("..."))
        assert re.fullmatch(pattern, "".join(shown.split())), f"$ {command}\n{shown}"
        assert status == 0 or (status == 1 and expected.strip(" .\n")), f"$ {command}\n{shown}"


def follow_recipe(run, heading, folder):
    (session,) = (each for each in manual_sessions() if each.id == f"modelfs-recipes.7: {heading}")
    replay(run, *session.values, folder)
