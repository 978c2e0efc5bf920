"""The benchmark's models. Each is made once, and kept in the work folder."""

import json
import shutil
import struct
import subprocess
import zipfile
from pathlib import Path

import h5py
import numpy as np

from support import gguf_files
from support.settings import LOADERS

from . import growth
from .measure import Unavailable

WIDTH = 819  # 400 kernels of 819 x 819 float32 are 1 GiB
TENSORFLOW = "tf219"
PEERS = Path(__file__).with_name("peers.py")


def loader_python(name):
    python = LOADERS / name / "bin/python"
    if not python.exists():
        raise Unavailable(f"needs {name}, which tests/run installs if micromamba is on PATH")
    return python


def kernels(count, width=WIDTH, seed=0):
    rng = np.random.default_rng(seed)
    for number in range(count):
        yield f"layer_{number}", rng.standard_normal((width, width), "f4")


def write_keras_weights(path, count, width=WIDTH, **storage):
    """The layout of Keras's save_weights."""
    with h5py.File(path, "w") as file:
        names = []
        for name, kernel in kernels(count, width):
            group = file.create_group(name)
            group.attrs["weight_names"] = np.array([f"{name}/kernel:0"], "S")
            group.create_dataset(f"{name}/kernel:0", data=kernel, **storage)
            names.append(name)
        file.attrs["layer_names"] = np.array(names, "S")


def write_safetensors(path, keys, shape, arrays):
    size = 4 * int(np.prod(shape))
    header = json.dumps(
        {
            key: {"dtype": "F32", "shape": shape, "data_offsets": [n * size, (n + 1) * size]}
            for n, key in enumerate(keys)
        },
        separators=(",", ":"),  # as the library writes it, so that a longer name needs more room
    )
    header += " " * (-len(header) % 8)
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(header)) + header.encode())
        file.writelines(arrays)


def write_kernels_as_safetensors(path, count, width=WIDTH, seed=0):
    keys = [f"layer_{number}.kernel" for number in range(count)]
    write_safetensors(path, keys, [width, width], (k for _, k in kernels(count, width, seed)))


def add_nine_gib(path):
    """Keras would need several times the size in memory to save 10 GiB by itself."""
    ones = np.ones(1 << 28, "f4")
    with h5py.File(path, "r+") as file:
        for number in range(9):
            file[f"ballast_{number}"] = ones


def enlarge_h5(small, path):
    shutil.copyfile(small, path)
    add_nine_gib(path)


def enlarge_keras(small, path):
    with zipfile.ZipFile(small) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            member = Path(old.extract(name, path.parent))
            if member.suffix == ".h5":
                add_nine_gib(member)
            new.write(member, name)
            member.unlink()


def write_tiny_hdf5(path, count, per_folder):
    value = np.arange(4, dtype="f4")
    space = h5py.h5s.create_simple(value.shape)
    with h5py.File(path, "w") as file:
        for number in range(count):
            if number % per_folder == 0:
                group = file.create_group(f"group_{number // per_folder}")
            dataset = h5py.h5d.create(group.id, b"t%d" % number, h5py.h5t.IEEE_F32LE, space)
            dataset.write(space, space, value)


def write_tiny_safetensors(path, count, per_folder):
    keys = [f"g{number // per_folder}.t{number}" for number in range(count)]
    write_safetensors(path, keys, [4], [bytes(16 * count)])


def write_gguf(path, dtype, gib=1):
    """Random codes in matrices of 4096 x 4096, and a vocabulary of 150,000."""
    code, elements, size = gguf_files.BLOCK_TYPES[dtype]
    blocks = np.random.default_rng(0).integers(256, size=(4096**2 // elements, size), dtype="u1")
    blocks[:, :4] = np.array([0.01, 0.02], "f2").view("u1")  # the scales
    data = blocks.tobytes()
    tensors = [
        gguf_files.Tensor(f"layer_{number}.weight", data, (4096, 4096), code)
        for number in range(round(gib * 2**30 / len(data)))
    ]
    words = [f"word{number}" for number in range(150_000)]
    pairs = [
        gguf_files.ARCHITECTURE,
        ("tokenizer.ggml.tokens", gguf_files.ARRAY, (gguf_files.STRING, words)),
        ("tokenizer.ggml.token_type", gguf_files.ARRAY, (gguf_files.I32, [1] * len(words))),
    ]
    gguf_files.write(path, tensors, pairs)


def saver(loader, kind, width=WIDTH):
    """A maker that has a framework save the model; see peers.py."""

    def save(path):
        command = [loader_python(loader), PEERS, f"save_{kind}", path, "400", str(width)]
        subprocess.run(command, check=True, capture_output=True)

    return save


class Inputs:
    def __init__(self, folder):
        self.folder = folder
        self.makers = {
            "keras.h5": saver(TENSORFLOW, "h5"),
            "saved_model": saver(TENSORFLOW, "model"),
            "checkpoint": saver(TENSORFLOW, "checkpoint"),
            "copy.h5": lambda path: shutil.copyfile(self["keras.h5"], path),
            "gzip.h5": lambda path: write_keras_weights(path, 400, compression="gzip"),
            "5000.h5": lambda path: write_keras_weights(path, 5000, 232),
            "400.safetensors": lambda path: write_kernels_as_safetensors(path, 400),
            "tenth.safetensors": lambda path: write_kernels_as_safetensors(path, 400, 259),
            "5000.safetensors": lambda path: write_kernels_as_safetensors(path, 5000, 232),
            "one.safetensors": lambda path: write_kernels_as_safetensors(path, 1, 16384),
            "tuned.safetensors": lambda path: write_kernels_as_safetensors(path, 400, seed=1),
            "400.keras": saver(TENSORFLOW, "keras"),
            "400.onnx": saver("torch", "onnx"),
            "400.pt": saver("torch", "state_dict"),
            "10g.h5": lambda path: enlarge_h5(self["keras.h5"], path),
            "10g.keras": lambda path: enlarge_keras(self["400.keras"], path),
            "10g.safetensors": lambda path: write_kernels_as_safetensors(path, 400, 2590),
            "10g.gguf": lambda path: write_gguf(path, "q8_0", 10),
            "10g.pt": saver("torch", "state_dict", 2590),
            "400.npz": lambda path: np.savez(path, **{f"{n}.kernel": k for n, k in kernels(400)}),
            "q8_0.gguf": lambda path: write_gguf(path, "q8_0"),
            "q4_k.gguf": lambda path: write_gguf(path, "q4_k"),
            "100k.h5": lambda path: write_tiny_hdf5(path, 100_000, 1000),
            "flat100k.h5": lambda path: write_tiny_hdf5(path, 100_000, 100_000),
            "1m.h5": lambda path: write_tiny_hdf5(path, 1_000_000, 1000),
            "100k.safetensors": lambda path: write_tiny_safetensors(path, 100_000, 100_000),
            "1m.safetensors": lambda path: write_tiny_safetensors(path, 1_000_000, 100_000),
            **growth.MAKERS,
        }

    def __getitem__(self, name):
        path = self.folder / name
        if not path.exists():
            unfinished = self.folder / f"unfinished-{name}"
            self.makers[name](unfinished)
            unfinished.rename(path)
        return path
