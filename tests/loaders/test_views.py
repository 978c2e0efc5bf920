"""The npy, stats and text views agree with NumPy, and .npy files are read as NumPy reads them."""

import h5py
import numpy as np
import pytest

from support import safetensors_files as files
from support.models import fixture, fixture_names
from support.settings import LONG

SEEDS = range(10 if LONG else 1)
# Of PyTorch's many files two will do, and a sparse TFLite tensor has no views.
LEFT_OUT = (".raw", ".tsv", ".pt", ".npz", "sparse.tflite")
MODELS = [name for name in fixture_names("*") if not name.endswith(LEFT_OUT)]
MODELS += ["views.pt", "layouts.npz"]


@pytest.mark.parametrize("seed", SEEDS)
def test_views_of_every_dtype(seed, tmp_path, mount, tf219):
    model = tmp_path / "samples.safetensors"
    count = tf219("views.write_samples", model, seed, 3001 + 9000 * seed)
    assert len(tf219("views.check_mount", mount(model))) == count


def test_views_of_packed_floats(tmp_path, mount, tf219):
    header = files.header_of(files.member("packed", 0, 256, "F4", [2, 256]))
    model = files.write_raw(tmp_path / "f4.safetensors", header, bytes(range(256)))
    mnt = mount(model, "edit")
    assert tf219("views.check_mount", mnt) == ["packed"]
    view = mnt / ".modelfs/npy/packed.npy"
    np.save(view, -np.load(view))
    assert (mnt / "packed").read_bytes() == bytes(byte ^ 0x88 for byte in range(256))


def test_views_of_complex128_in_chunks(tmp_path, mount, tf219):
    values = np.random.default_rng(0).normal(size=(40000, 2)).view("complex128")
    values[:3, 0] = [complex(np.inf, np.nan), complex(-0.0, -np.inf), complex(-1e-308, -1e-308)]
    with h5py.File(tmp_path / "complex.h5", "w") as file:
        file.create_dataset("z", data=values, compression="gzip")
    assert tf219("views.check_mount", mount(tmp_path / "complex.h5")) == ["z"]


@pytest.mark.parametrize("name", MODELS)
def test_views_of_fixtures(name, mount, tf219):
    mnt = mount(fixture(name))
    floats = {path for path, row in mnt.tensors().items() if row["dtype"] == "float32"}
    checked = tf219("views.check_mount", mnt)
    assert checked
    assert name.startswith("generic") or floats <= set(checked)


def test_float32_is_rounded_as_ml_dtypes_rounds_it(tmp_path, mount, tf219):
    tf219("views.write_samples", tmp_path / "samples.safetensors", 0, 3)
    mnt = mount(tmp_path / "samples.safetensors", "edit")
    narrow = [
        path.name for path in (mnt / "bits").iterdir() if path.name.startswith(("b", "float8"))
    ]
    assert len(narrow) == 6
    for seed in SEEDS:
        wrong = {dtype: tf219("views.misrounded", mnt, dtype, seed) for dtype in narrow}
        assert wrong == {dtype: [] for dtype in narrow}


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_files_of_any_order_and_version(version, copy_model, mount):
    rng = np.random.default_rng(version)
    mnt = mount(copy_model("net.safetensors"), "edit")
    shapes = [(), (0, 3), (5,), (3, 1, 4, 2), (515, 2, 70), (3, 1100), (2,) * 11]
    for number, (shape, dtype) in enumerate(
        zip(shapes, ["f8", "f4", "c8", "u1", "i2", "f4", "i8"], strict=True)
    ):
        values = rng.integers(0, 200, shape).astype(dtype)
        for order, endian in ["C<", "C>", "F<", "F>"]:
            name = f"{number}{order}{ord(endian)}"
            stored = np.array(values, values.dtype.newbyteorder(endian), order=order)
            with (mnt / f".modelfs/npy/{name}.npy").open("wb") as file:
                np.lib.format.write_array(file, stored, version)
            assert (mnt / name).read_bytes() == values.tobytes(), name
            assert np.load(mnt / f".modelfs/npy/{name}.npy").shape == shape
