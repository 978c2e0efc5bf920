"""The paths, columns, JSON members and exit codes of each recorded release still hold."""

import json
from pathlib import Path

import pytest

from support.models import fixture
from support.settings import FIXTURES

from .record import describe_mount, link_fixtures

# Results of a release that were wrong, as {command line: what was wrong}.
CORRECTED = {}


def records(kind):
    return [
        pytest.param(record, id=f"{path.stem}-{record['name']}")
        for path in Path(__file__).parent.glob("*.jsonl")
        for record in map(json.loads, path.read_text().splitlines())
        if kind in record
    ]


def without_additions(now, then):
    """A JSON object may gain members."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: without_additions(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(without_additions, now, then))
    return now


def findings(text):
    """The kind and the paths of each. The sentence that follows them is for people."""
    return [line.split("\t")[:2] for line in text.splitlines() if "\t" in line]


def promised(words, text, released):
    if "--json" in words:
        return without_additions(json.loads(text), json.loads(released))
    return findings(text) if words[0] == "check" or ".modelfs/collisions" in words else text


@pytest.mark.parametrize("record", records("runs"))
def test_commands_print_what_they_did(modelfs, tmp_path, record):
    link_fixtures(FIXTURES, tmp_path)
    for words, status, released in record["runs"]:
        done = modelfs(*words, cwd=tmp_path, status=None)
        now = done.returncode, promised(words, done.stdout, released)
        then = status, promised(words, released, released)
        if " ".join(words) in CORRECTED:
            assert now != then, f"{words} is as it was"
        else:
            assert now == then, words


@pytest.mark.parametrize("record", records("mount"))
def test_a_mount_has_the_paths_and_attributes_that_it_had(mount, record):
    now = describe_mount(mount(fixture(record["name"]), "ro").path)
    for path, attributes in record["mount"].items():
        assert set(attributes) <= set(now[path]), path
