"""A pickle past a limit is refused by name, within the cap of test_limits.py."""

import zipfile

import pytest

from support import pickles
from support.pickles import table, tensor, text

from .test_limits import capped  # noqa: F401


def doubling(start):
    """Sixty tuples that each hold the one before twice."""
    return start + b"q\0h\0\x86" * 60


REFUSALS = {
    "opcodes": (lambda: b"N" * 16_000_000, "the limit of 16000000 opcodes"),
    "depth": (lambda: tensor() + b"\x85" * 100_000, "deeper than the limit of 1000"),
    "components": (lambda: tensor() + b"\x85" * 257, "257 components, and the limit is 256"),
    "paths": (lambda: doubling(tensor() + b"N\x86"), "the limit of 500000 paths"),
    "rank": (lambda: tensor(shape=[1] * 33, strides=[1] * 33), "rank is 33, and the limit is 32"),
    "names": (
        lambda: b"(" + text("k" * 2**20) + b"q\0" + b"}h\0]s" * 70 + b"t",
        "the names in the pickle pass the limit of 64 MiB",
    ),
}


@pytest.mark.parametrize("limit", REFUSALS)
def test_a_refusal_names_the_limit(capped, tmp_path, limit):  # noqa: F811
    make, message = REFUSALS[limit]
    model = pickles.write(tmp_path / "m.pt", make(), method=zipfile.ZIP_DEFLATED)
    status, output = capped("check", model)
    assert message in output
    assert status == 2


def test_endless_paths_without_tensors_cost_nothing(capped, modelfs, tmp_path):  # noqa: F811
    model = pickles.write(tmp_path / "m.pt", table({"w": tensor(), "maze": doubling(b"N")}))
    assert capped("ls", model) == (0, "w\n")
    assert "<the same as above>" in modelfs("cat", model, ".modelfs/meta/values.json").stdout
