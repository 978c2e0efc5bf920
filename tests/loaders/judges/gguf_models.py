"""GGUF, as llama.cpp and the gguf package find it. The package accepts files that ggml does not."""

import ctypes
import glob
import hashlib
import os
import subprocess
import sys

import gguf
import numpy as np

LLAMA = os.path.join(os.path.dirname(sys.prefix), "llama")


def parts(path):
    return sorted(glob.glob(path + "/*.gguf")) if os.path.isdir(path) else [path]


def llama(program, *arguments):
    command = [os.path.join(LLAMA, "bin", program), *arguments]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode != 0:
        raise RuntimeError(done.stderr[-2000:])
    return done.stdout


def generate(path):
    """The text with which llama.cpp continues a prompt."""
    return llama("llama-simple", "-m", parts(path)[0], "-n", "12", "the cat")


def hashes(path):
    return {
        tensor.name: hashlib.sha256(
            tensor.data.astype(tensor.data.dtype.newbyteorder("<")).tobytes()
        ).hexdigest()
        for part in parts(path)
        for tensor in gguf.GGUFReader(part).tensors
    }


def metadata(path):
    """For each part, {key: [its types, its value]}."""
    return [
        {
            key: [" ".join(kind.name for kind in field.types), field.contents()]
            for key, field in gguf.GGUFReader(part).fields.items()
            if not key.startswith("GGUF.")
        }
        for part in parts(path)
    ]


def ggml_hashes(path):
    """{name: SHA-256}, by ggml's own reader."""
    found = {}
    for part in parts(path):
        for line in llama("llama-gguf-hash", "--sha256", part).splitlines():
            if part + ":" in line:
                found[line.split(part + ":", 1)[1]] = line.split()[1]
    return found


def whole(path):
    """A model is the same whether it was patched, which pads it, or had to be copied."""
    pairs = metadata(path)
    for part in pairs:
        part.pop("modelfs.filler.v1", None)
    return [ggml_hashes(path), pairs]


def dequantise(dtype, blocks, count):
    """The float32 that ggml makes of some blocks. Both are in hexadecimal."""
    library = ctypes.CDLL(os.path.join(LLAMA, "lib", "libggml-base.so"))
    stored = np.frombuffer(bytes.fromhex(blocks), "uint8").copy()
    values = np.empty(count, "float32")
    function = getattr(library, "dequantize_row_" + dtype.replace("_k", "_K"))
    function(stored.ctypes, values.ctypes, ctypes.c_int64(count))
    return values.tobytes().hex()
