"""What a power cut can make of a patch (-o inplace), and what `check --fix` does about it."""

import os
import random
import shutil
from itertools import groupby, pairwise
from pathlib import Path

import numpy
import pytest

from contract.edits import PATCHES
from support import safetensors_files
from support.settings import LONG
from support.tree import read_tree

from .trial import Call, is_ours, leftovers, visible

pytestmark = pytest.mark.usefixtures("patchable_disk")

SECTOR = 512
BLOCK = 4096
# `modelfs mv net.safetensors head top_at_a_much_greater_length -o inplace`, killed just after it
# made its gap. Never remake it.
VERSION_3 = Path(__file__).parent / "interrupted_v3"
FIXED = "the interrupted commit is complete"


def letter_of(call: Call):
    """What a call does to the note (n), to its patches (p), or to a file of the model."""
    path = call.paths[-1]
    if path.endswith(" (deleted)"):
        return ""
    if "." not in path[1:]:  # a folder
        return "D" * (call.name == "fsync")
    if path.endswith(".intent"):
        return {"pwrite64": "n", "fsync": "N", "unlinkat": "u"}.get(call.name, "")
    if is_ours(path):
        return {"pwrite64": "p", "fsync": "P"}.get(call.name, "")
    letters = {"pwrite64": "w", "ftruncate": "w", "fallocate": "g", "renameat": "r", "fsync": "S"}
    return letters.get(call.name, "")


@pytest.mark.parametrize(
    ("name", "order"),
    [
        # The patch and the note; then the signature, the gap, its record, the ranges, the signature.
        ("safetensors-inplace", "pPS nND wS gS wS wS wS u"),
        ("keras-inplace", "pPS nND wS gS wS wS wS u"),
        ("hdf5-inplace", "pPS nND wS wS wS u"),
        # No shard is mended until all are patched, and the index is in place.
        ("safetensors_shards-inplace", "pPS pPS P nND wS wS gSwS gSwS wS wS rD wS wS u"),
    ],
)
def test_each_stage_is_on_disk_before_the_next(trial, name, order):
    letters = "".join(map(letter_of, trial(name).sound.calls)).lstrip("u")
    assert "".join(letter for letter, _ in groupby(letters)) == order.replace(" ", "")


def synced_states(trial):
    """The folder at each sync of a live file. Between two of them, one file has changed."""
    states = []
    for number, call in enumerate(trial.sound.calls, 1):
        if letter_of(call) == "S" and number > trial.changes()[0]:
            trial.reset()
            trial.edit("kill", number)
            states.append((call.paths[0], trial.keep(f"synced-{number}")))
    return states


def torn(before, after):
    """The disk takes the sectors in any order: each alone, all but each, and all up to each."""
    size = max(len(before), len(after))
    old, new = before.ljust(size, b"\0"), after + before[len(after) :]
    changed = [at for at in range(0, size, SECTOR) if old[at:][:SECTOR] != new[at:][:SECTOR]]
    choices = [[]]
    for index, at in enumerate(changed):
        choices += [[at], changed[:index] + changed[index + 1 :], changed[: index + 1]]
    for choice in choices:
        content = bytearray(old)
        for at in choice:
            content[at : at + SECTOR] = new[at : at + SECTOR]
        yield bytes(content)
        yield bytes(content[: len(after)])


@pytest.mark.parametrize("name", PATCHES if LONG else ["keras-inplace", "gguf-inplace"])
def test_a_patch_torn_at_any_sector_never_loads_and_is_completed(trial, record_property, name):
    trial = trial(name)
    calls = trial.sound.calls
    syncs = [
        n for n, call in enumerate(calls) if letter_of(call) == "S" and n >= trial.changes()[0]
    ]
    tears = {}
    for ((_, first), (file, second)), sync in zip(
        pairwise(synced_states(trial)), syncs[1:], strict=True
    ):
        last_change = next(call for call in reversed(calls[:sync]) if letter_of(call))
        if letter_of(last_change) == "w":  # a gap writes no sector
            for content in torn((first / file).read_bytes(), (second / file).read_bytes()):
                tears[second, file, content] = None
    verdicts = set()
    for state, file, content in tears if LONG else random.Random(0).sample(list(tears), 5):
        trial.reset(state)
        (trial.folder / file).write_bytes(content)
        verdicts.add(trial.verdict())
    assert "interrupted" in verdicts and "old" not in verdicts
    record_property("tears", len(tears))


@pytest.fixture
def spoiled(trial):
    """A model of several blocks, whose patch was killed just before it made its gap."""
    trial = trial("safetensors-inplace")
    values = numpy.random.default_rng(0).integers(1, 256, 6 * BLOCK, "u1")
    safetensors_files.write(trial.old / trial.model.name, {"head.w": values})
    trial.reset()
    gap = [letter_of(call) for call in trial.edit().calls].index("g") + 1
    trial.keep("new")
    trial.reset()
    trial.edit("kill", gap)
    return trial


def assert_completed(trial, note=""):
    done = trial.modelfs("check", "--fix", trial.model)
    assert FIXED in done.stdout
    assert note in done.stderr and bool(note) == bool(done.stderr)
    assert read_tree(trial.folder) == read_tree(trial.new)


def assert_left_alone(trial, reason):
    before = read_tree(trial.folder)
    assert reason in trial.modelfs("check", "--fix", trial.model, status=1).stderr
    assert read_tree(trial.folder) == before


def test_a_repair_needs_no_copy_either(spoiled):
    inode = spoiled.model.stat().st_ino
    assert_completed(spoiled)
    assert spoiled.model.stat().st_ino == inode


@pytest.mark.parametrize("blocks_unmoved", [1, 5, 7])
def test_a_gap_that_the_kernel_left_halfway_loses_nothing(spoiled, blocks_unmoved):
    content = spoiled.model.read_bytes()
    with spoiled.model.open("wb") as file:
        file.write(content[: blocks_unmoved * BLOCK])
        file.seek((blocks_unmoved + 1) * BLOCK)
        file.write(content[blocks_unmoved * BLOCK :])
        file.truncate(len(content) + BLOCK)
    assert_completed(spoiled, "cut off while it made room")


def test_a_file_in_use_is_repaired_by_copy(spoiled):
    with spoiled.model.open("rb") as file:
        content = spoiled.model.read_bytes()
        assert_completed(spoiled, "another process has it open")
        assert file.read() == content


@pytest.mark.parametrize(("pattern", "place"), [("net.*", 3 * BLOCK), (".modelfs-*.0", -1)])
def test_one_changed_byte_stops_the_repair_until_it_is_put_back(spoiled, pattern, place):
    (path,) = spoiled.folder.glob(pattern)
    content = path.read_bytes()
    changed = bytearray(content)
    changed[place] ^= 1
    path.write_bytes(changed)
    assert_left_alone(spoiled, f"{path.name} has changed since a commit was interrupted")
    path.write_bytes(content)
    assert_completed(spoiled)


def test_a_model_that_was_saved_anew_is_not_patched(spoiled):
    safetensors_files.write(spoiled.model, {"head.w": numpy.ones(6 * BLOCK, "u1")})
    saved = visible(spoiled.folder)
    assert FIXED not in spoiled.modelfs("check", "--fix", spoiled.model).stdout
    assert read_tree(spoiled.folder) == saved


def test_a_spoiled_model_is_not_passed_over_for_its_neighbour(spoiled):
    shutil.copy(spoiled.new / spoiled.model.name, spoiled.folder / "other.safetensors")
    listing = spoiled.modelfs("ls", spoiled.folder, status=None)
    assert "net.safetensors" in listing.stderr


def test_a_patch_under_version_3_is_completed(modelfs, tmp_path):
    folder = shutil.copytree(VERSION_3, tmp_path / "model", copy_function=shutil.copy)
    model = os.path.join(folder, "net.safetensors")
    assert modelfs("check", model, status=1).stdout.startswith("interrupted\t")
    assert FIXED in modelfs("check", "--fix", model).stdout
    assert "top_at_a_much_greater_length/bias" in modelfs("ls", model).stdout
    assert not leftovers(folder)
