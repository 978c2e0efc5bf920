"""Every format is read exactly, or not at all."""

import os

import pytest

from support.models import fixture_names

from .edits import sha256
from .formats import FORMATS

SAMPLES = [
    pytest.param(row, name, id=f"{row}-{name}")
    for row in FORMATS
    for pattern in (row.sample, *row.others)
    for name in fixture_names(pattern)
]


def hashes_of_numbers(model):
    hashes = {path: tensor.sha256 for path, tensor in model.tensors().items() if tensor.sha256}
    assert hashes
    return hashes


@pytest.mark.parametrize(("row", "name"), SAMPLES)
def test_a_mount_gives_the_bytes_that_the_real_reader_finds(subject, mount, row, name):
    model = subject(row, name)
    before = model.stored()
    expected = hashes_of_numbers(model)
    with mount(model) as mnt:
        assert {path: sha256((mnt / path).read_bytes()) for path in expected} == expected
    assert model.stored() == before


def test_cat_gives_the_bytes_that_the_real_reader_finds(model, modelfs):
    expected = hashes_of_numbers(model)
    for path in model.format.overwrite:
        assert sha256(modelfs("cat", model, path, text=False).stdout) == expected[path]


@pytest.mark.parametrize("percent", [30, 60, 90])
def test_a_cut_off_file_is_called_so_and_left_alone(model, modelfs, percent):
    file = model.largest_file()
    os.truncate(file, file.stat().st_size * percent // 100)
    before = model.stored()
    done = modelfs("check", model, status=None)
    assert done.returncode in (1, 2)
    assert "cut off" in done.stdout + done.stderr
    assert modelfs("mv", model, *model.format.rename, status=None).returncode in (1, 2)
    assert model.stored() == before
