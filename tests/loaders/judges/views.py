"""NumPy and ml_dtypes judge the npy, stats and text views of a mounted model."""

import io
import json
import math
import re
from pathlib import Path

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

NARROW = ["bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]
NARROW += ["float8_e8m0fnu"]
FOUR_BITS = ["float4_e2m1fn", "int4", "uint4"]
WIDENED = [*NARROW, *FOUR_BITS]
GGML_BLOCKS = re.compile(r"[it]?q\d_\w+|(mx|nv)fp4")
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
NOT_NUMBERS = ["string", "opaque", "compound", "variant", "resource"]


def dtype_of(name):
    return np.dtype(getattr(ml_dtypes, name) if name in WIDENED else name.removeprefix("q"))


def from_bytes(raw, dtype, shape):
    # TensorFlow gives an int4 a whole byte, and ONNX packs two into one.
    if dtype in FOUR_BITS and len(raw) < math.prod(shape):
        packed = np.frombuffer(raw, "uint8")
        raw = np.stack([packed & 0xF, packed >> 4], axis=1).tobytes()[: math.prod(shape)]
    return np.frombuffer(raw, dtype_of(dtype)).reshape(shape)


def samples(seed, size):
    """Every code of the small types, random bits of the others, and the hard cases."""
    rng = np.random.default_rng(seed)
    arrays = {"bool": rng.random(size) < 0.5}
    for name in [*NARROW, *INTEGERS, "float16", "float32", "float64", "complex64"]:
        dtype = dtype_of(name)
        if dtype.itemsize <= 2:
            arrays[f"bits.{name}"] = np.arange(
                256**dtype.itemsize, dtype=f"u{dtype.itemsize}"
            ).view(dtype)
        else:
            arrays[f"bits.{name}"] = np.frombuffer(rng.bytes(size * dtype.itemsize), dtype)
        arrays[f"normal.{name}"] = np.abs(rng.normal(3, 1, (3, size // 3))).astype(dtype)
        arrays[f"empty.{name}"] = np.zeros((2, 0), dtype)
        arrays[f"scalar.{name}"] = np.ones((), dtype)
    for name in ["float16", "float32", "float64"]:
        info = np.finfo(name)
        specials = [np.nan, np.inf, -np.inf, 0, -0.0, info.smallest_subnormal, info.max, info.min]
        arrays[f"special.{name}"] = rng.choice(np.array(specials, name), size)
        arrays[f"denormal.{name}"] = rng.integers(-99, 99, size).astype(name) * specials[5]
        arrays[f"nan.{name}"] = np.full(size, np.nan, name)
    arrays["offset.float32"] = rng.normal(1e6, 0.1, size).astype("float32")
    arrays["offset.float64"] = rng.normal(1e12, 1e-3, size)
    arrays["offset.int64"] = rng.integers(0, 5, size) - 2**62
    arrays["offset.uint64"] = np.uint64(2**64 - 1) - rng.integers(0, 5, size, "uint64")
    arrays["constant"] = np.full(size, 0.1)
    return arrays


def write_samples(path, seed, size):
    arrays = samples(seed, size)
    save_file(arrays, path)
    return len(arrays)


def identical(a, b):
    """Bit for bit, but for the payloads of NaNs."""
    if a.dtype.kind == "c":
        return identical(a.real, b.real) and identical(a.imag, b.imag)
    if a.dtype.kind != "f":
        return np.array_equal(a, b)
    return np.array_equal(a, b, equal_nan=True) and np.array_equal(np.signbit(a), np.signbit(b))


def check_npy(path, array):
    expected = io.BytesIO()
    np.save(expected, array)
    found = path.read_bytes()
    assert len(found) == path.stat().st_size == len(expected.getvalue())
    assert found.startswith(expected.getvalue()[: len(found) - array.nbytes])
    assert identical(np.load(path, mmap_mode="r" if array.size else None), array)


def check_text(path, array):
    text = path.read_text()
    lines = text.splitlines()
    assert len(text) == path.stat().st_size
    assert len({len(line) for line in lines}) <= 1
    parse = {"f": float, "c": complex}.get(array.dtype.kind, int)
    assert identical(np.array([parse(line) for line in lines], array.dtype), array.ravel())


def check_moments(stats, finite):
    # Relative to one of the values, a long double keeps every digit of a small spread.
    origin = finite[finite.size // 2]
    scale = float(np.abs(finite).max())
    assert math.isclose(
        float(stats["mean"]), origin + (finite - origin).mean(), rel_tol=0, abs_tol=scale * 1e-15
    )
    assert math.isclose(float(stats["std"]), (finite - origin).std(), rel_tol=1e-12)


def check_stats(path, array):
    text = path.read_text()
    assert len(text) == path.stat().st_size
    stats = dict(line.split() for line in text.splitlines())
    if array.dtype.kind == "c":
        wide = array.astype("complex128")
        array = np.where(np.isnan(wide), np.nan, np.hypot(wide.real, wide.imag))
    counts = [np.sum(array == 0), np.isnan(array).sum(), np.isinf(array).sum()]
    assert [int(stats[name]) for name in ("zeros", "nan", "inf")] == counts
    finite = array[np.isfinite(array)]
    if finite.size == 0:
        assert [stats[name] for name in ("min", "max", "mean", "std")] == ["nan"] * 4
        return
    parse = array.dtype.type if array.dtype.kind == "f" else int
    assert (parse(stats["min"]), parse(stats["max"])) == (finite.min(), finite.max())
    check_moments(stats, finite.astype(np.longdouble))


def check_mount(mount):
    """Checks the three views of each readable tensor of numbers, and returns their paths."""
    views = Path(mount, ".modelfs")
    checked = []
    for row in (views / "tensors.tsv").read_text().splitlines()[1:]:
        path, dtype, shape = row.split("\t")[:3]
        if dtype in NOT_NUMBERS or shape == "null":
            continue
        try:
            if GGML_BLOCKS.fullmatch(dtype):  # ggml judges this view, in test_gguf.py
                array = np.load(views / "npy" / f"{path}.npy")
            else:
                array = from_bytes(Path(mount, path).read_bytes(), dtype, json.loads(shape))
        except OSError:
            continue
        try:
            with np.errstate(all="ignore"):
                array = array.astype("float32") if dtype in WIDENED else array
                check_npy(views / "npy" / f"{path}.npy", array)
                check_text(views / "text" / path, array)
                check_stats(views / "stats" / path, array)
        except AssertionError as error:
            raise AssertionError(path) from error
        checked.append(path)
    return checked


def misrounded(mount, dtype, seed):
    """Writes float32 over `bits/DTYPE`, and returns the values that ml_dtypes rounds otherwise."""
    rng = np.random.default_rng(seed)
    tensor = Path(mount, "bits", dtype)
    with np.errstate(all="ignore"):
        codes = np.frombuffer(tensor.read_bytes(), dtype_of(dtype))
        exact = codes.astype("float32")
        ties = exact / 2 + np.roll(exact, -1) / 2
        random = np.frombuffer(rng.bytes(exact.nbytes), "float32")
        near = [np.nextafter(ties, np.float32(toward)) for toward in (-np.inf, np.inf)]
        wrong = []
        for values in [exact, ties, *near, exact * np.float32(1.05), random, exact * np.inf]:
            np.save(Path(mount, ".modelfs/npy/bits", f"{dtype}.npy"), values)
            found = np.frombuffer(tensor.read_bytes(), codes.dtype).astype("float32")
            expected = values.astype(codes.dtype).astype("float32")
            same = (found.view("u4") == expected.view("u4")) | np.isnan(found) & np.isnan(expected)
            if dtype == "float8_e8m0fnu":  # ml_dtypes rounds these up, away from the nearest
                same |= (values > 2.0**-127) & (values < 1.5 * 2.0**-127) & (found == 2.0**-127)
            wrong += values[~same].tolist()
    return wrong
