"""TFLite's names and refusals. loaders/test_tflite.py has what the interpreter judges."""

import pytest

from support.models import fixture
from support.tree import snapshot


def test_signatures_have_their_own_names(modelfs):
    rows = modelfs("cat", fixture("signatures.tflite"), ".modelfs/signatures").stdout.splitlines()
    assert rows[3:] == [
        "repeat\tinput\ttrips\tint32\t[]",
        "repeat\tinput\tx\tfloat32\t[1,4]",
        "repeat\toutput\ty\tfloat32\t[1,4]",
    ]


def test_strings_read_as_lines(modelfs):
    assert (
        modelfs("cat", fixture("signatures.tflite"), "arith.constant1").stdout == "a\nb\nc\ncafé\n"
    )


def test_duplicate_names_are_harmless_and_can_be_parted(modelfs, copy_model):
    model = copy_model("names.tflite")
    assert "no problems" in modelfs("check", model).stdout
    modelfs("mv", model, "twin@/w~2", "second")
    assert {"twin@/w", "second"} <= set(modelfs("ls", model).stdout.split())


@pytest.mark.parametrize(
    ("name", "command", "cause"),
    [
        ("float32.tflite", ["rm", "arith.constant"], "operators"),
        ("float32.tflite", ["mv", "arith.constant", "a;b"], "';'"),
        ("float32.tflite", ["mv", "arith.constant", "a%2Fb"], "without a slash"),
        ("names.tflite", ["mv", "%~2", "named"], "stored without a name"),
    ],
)
def test_a_refusal_names_its_cause(modelfs, copy_model, name, command, cause):
    model = copy_model(name)
    before = snapshot(model)
    assert cause in modelfs(command[0], model, *command[1:], status=1).stderr
    assert snapshot(model) == before


def test_a_sparse_tensor_does_not_pass_for_a_dense_one(modelfs, tmp_path):
    model, path = fixture("sparse.tflite"), "net/hidden/MatMul"
    assert "not a plain array" in modelfs("convert", model, tmp_path / "m.npz", status=1).stderr
    assert modelfs("cat", "--npy", model, path, status=None).returncode != 0
    assert "no differences" in modelfs("diff", model, model).stdout
