"""An ONNX or TFLite model past a limit is refused by name, within the cap of test_limits.py."""

import pytest

from support import onnx_files, tflite_files
from support.bundles import field
from support.onnx_files import adder, graph, node, tensor, weight
from support.settings import LONG

from .test_limits import capped  # noqa: F401


def nested_graphs(depth):
    inner = graph()
    for _ in range(depth):
        inner = graph([node("If", ["x"], ["y"], then_branch=inner)])
    return inner


ONNX = {
    "nesting": (lambda: nested_graphs(2000), "32"),
    "rank": (lambda: adder([tensor("w", [1] * 33, field(9, bytes(4)))]), "32"),
    "components": (lambda: adder([weight("a." * 256 + "a", 1)]), "the limit is 256"),
}
TFLITE = {
    "components": ((1, 1, b"a/" * 256 + b"a"), "the limit is 256"),
    "names": ((1000, 1000, b"a;" + b"a" * 2**20), "the limit of 200000000 bytes"),
}
if LONG:  # a sanitizer would take these close to the cap
    ONNX["names"] = (lambda: graph([field(1, b"a") * 20_000_000]), "512 MiB")
    TFLITE["tensors"] = ((100_000, 100_000, b"a"), "1000000")


@pytest.mark.parametrize("limit", ONNX)
def test_onnx(capped, tmp_path, limit):  # noqa: F811
    make, message = ONNX[limit]
    status, output = capped("check", onnx_files.write(tmp_path / "m.onnx", make()))
    assert message in output
    assert status == 2


@pytest.mark.parametrize("limit", TFLITE)
def test_tflite(capped, tmp_path, limit):  # noqa: F811
    sizes, message = TFLITE[limit]
    status, output = capped("check", tflite_files.write_repeating(tmp_path / "m.tflite", *sizes))
    assert message in output
    assert status == 2
