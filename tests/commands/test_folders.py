"""The commands that take a folder of models."""

import json

import numpy as np
import pytest

from support import models, safetensors_files
from support.models import fixture
from support.tree import read_table, snapshot

PLACES = [f"checkpoint-{step}/model.safetensors" for step in (50, 500, 1000)]


def save(path, *values):
    path.parent.mkdir(parents=True, exist_ok=True)
    arrays = {"head.w": np.array(values, "f4"), "norm.b": np.zeros(1, "f4")}
    return safetensors_files.write(path, arrays)


@pytest.fixture
def folder(tmp_path):
    for place in PLACES:
        save(tmp_path / "run" / place, 1, 2)
    return tmp_path / "run"


def test_ls_gives_one_listing_in_every_form(modelfs, folder):
    paths = [f"{place}/{path}" for place in PLACES for path in ("head/w", "norm/b")]
    assert modelfs("ls", folder).stdout.split() == paths
    assert [row["path"] for row in read_table(modelfs("ls", "--stats", folder).stdout)] == paths
    for more in ([], ["--stats"]):
        rows = json.loads(modelfs("ls", "--json", *more, folder).stdout)
        assert [row["path"] for row in rows] == paths
    *rows, total = modelfs("ls", "-l", folder).stdout.splitlines()
    assert [row.split()[-1] for row in rows] == paths
    assert total == "total: 6 tensors, 9 elements, 36 B"


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("checkpoint-50", [f"{PLACES[0]}/head/w", f"{PLACES[0]}/norm/b"]),
        (f"{PLACES[1]}/head/", [f"{PLACES[1]}/head/w"]),
        (f"{PLACES[1]}/head.w", [f"{PLACES[1]}/head/w"]),
        ("checkpoint-5*/*/norm", [f"{place}/norm/b" for place in PLACES[:2]]),
        ("head.w", [f"{place}/head/w" for place in PLACES]),
        ("nothing", []),
    ],
)
def test_a_path_begins_with_a_place_or_is_tried_in_each_model(modelfs, folder, typed, expected):
    done = modelfs("ls", folder, typed, status=0 if expected else 2)
    assert done.stdout.split() == expected


def test_without_all_a_folder_that_means_one_model_stays_that_model(modelfs, folder):
    save(folder / "model.safetensors", 3)
    assert modelfs("ls", folder).stdout.split() == ["head/w", "norm/b"]
    assert modelfs("ls", "-o", "all", folder).stdout.split()[-1] == "model.safetensors/norm/b"


@pytest.mark.parametrize("command", ["ls", "check"])
def test_a_damaged_model_is_reported_and_stops_no_other(modelfs, folder, command):
    (folder / PLACES[1]).write_bytes(b"")
    done = modelfs(command, "-o", "all", folder, status=2)
    assert f"{PLACES[1]}: model.safetensors is an empty file" in done.stderr
    assert PLACES[0] in done.stdout
    assert PLACES[2] in done.stdout


def test_check_goes_in_numeric_order_and_names_the_place(modelfs, folder):
    for place in PLACES[1:]:
        save(folder / place, 1, np.nan)
    models.copy(fixture("tf215_dup_custom"), folder / "export")
    lines = modelfs("check", "-o", "all", folder, status=1).stdout.splitlines()
    assert lines[0] == f"{folder / PLACES[0]}: no problems found"
    assert [line.split("\t")[1] for line in lines if "\t" in line] == [
        f"{PLACES[1]}/head/w",
        f"{PLACES[2]}/head/w",
        "export/twin/w export/twin/w~2",
    ]


def test_a_folder_with_no_model_is_no_success(modelfs, tmp_path):
    assert "there is no model" in modelfs("check", "-o", "all", tmp_path, status=2).stderr


@pytest.mark.parametrize("options", [[], ["-o", "all"]])
@pytest.mark.parametrize("words", [["mv", "head", "top"], ["rm", "head"], ["check", "--fix"]])
def test_commands_that_edit_need_one_model(modelfs, folder, words, options):
    before = snapshot(folder)
    done = modelfs(words[0], *options, folder, *words[1:], status=2)
    assert ("needs one model" if options else "several models") in done.stderr
    assert snapshot(folder) == before
