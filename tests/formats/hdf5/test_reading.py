"""Every kind of dataset, link and attribute reads as h5py reads it."""

import os

import h5py
import numpy as np
import pytest

from support.models import fixture
from support.settings import LONG

from .common import assert_unreadable, little_endian, random, read_at

NUMBERS = ["?", "i1", "u1"] + [
    order + code
    for order in "<>"
    for code in ("i2", "i4", "i8", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16")
]
STORAGE = {
    "contiguous": {},
    "chunked": {"chunks": (4, 3)},
    "gzip": {"chunks": (4, 3), "compression": "gzip"},
    "shuffled": {"chunks": (5, 7), "shuffle": True},
    "checksum": {"chunks": (3, 3), "fletcher32": True},
    "all": {"chunks": (2, 5), "compression": "gzip", "shuffle": True, "fletcher32": True},
    "lzf": {"chunks": (9, 7), "compression": "lzf", "shuffle": True},
    "oversize": {"chunks": (20, 20), "maxshape": (None, None), "compression": "gzip"},
    "growing": {"chunks": (2, 2), "maxshape": (None, 7)},
}


@pytest.fixture
def model(tmp_path):
    return tmp_path / "model.h5"


@pytest.mark.parametrize("options", [{}, {"libver": "latest"}, {"userblock_size": 2048}], ids=str)
def test_every_number_type_in_every_storage(model, mount, options):
    wanted = {}
    with h5py.File(model, "w", **options) as file:
        for index, dtype in enumerate(NUMBERS):
            for storage, how in STORAGE.items():
                data = file.create_dataset(f"{storage}/{index}", data=random((9, 7), dtype), **how)
                wanted[data.name[1:]] = data[()]
    mnt = mount(model)
    assert mnt.tree() == {path: little_endian(values) for path, values in wanted.items()}
    forms = {path: (row["dtype"], row["shape"]) for path, row in mnt.tensors().items()}
    assert forms == {path: (values.dtype.name, "[9,7]") for path, values in wanted.items()}


@pytest.mark.parametrize("seed", range(20 if LONG else 1))
def test_any_range_of_any_chunking(model, mount, seed):
    rng = np.random.default_rng(seed)
    wanted = {}
    with h5py.File(model, "w", libver=["earliest", "latest"][seed % 2]) as file:
        for index in range(40):
            shape = tuple(rng.integers(1, 12, rng.integers(1, 6)))
            data = file.create_dataset(
                str(index),
                shape,
                rng.choice(["u1", ">i2", "<f4", ">c16"]),
                chunks=tuple(rng.integers(max(1, length // 4), length + 1) for length in shape),
                compression=rng.choice([None, "gzip", "lzf"]),
                shuffle=bool(index % 2),
            )
            written = tuple(
                slice(rng.integers(length) * (index % 3 == 0), None) for length in shape
            )
            data[written] = random(shape, data.dtype, index)[written]
            wanted[str(index)] = little_endian(data[()])
    mnt = mount(model)
    for path, whole in wanted.items():
        for offset in rng.integers(len(whole), size=4):
            assert read_at(mnt / path, offset, 5000) == whole[offset : offset + 5000]
    assert mnt.tree() == wanted


def test_chunks_and_rows_of_chunks_too_large_for_memory(model, mount):
    values = np.arange(2_500_000, dtype=">i4").reshape(500, 5000)
    how = {"compression": "gzip", "compression_opts": 1, "shuffle": True, "fletcher32": True}
    with h5py.File(model, "w") as file:
        file.create_dataset("one", data=values, chunks=values.shape, **how)
        file.create_dataset("columns", data=values, chunks=(500, 30), **how)
        file.create_dataset("plain", data=values, chunks=(500, 30))
        file.create_dataset("lzf", data=values, chunks=(500, 3000), compression="lzf")
    for path, found in mount(model).tree().items():
        assert found == little_endian(values), path


def test_filters_in_any_order_and_skipped_for_some_chunks(model, mount):
    values = random(35, "<f8")
    orders = ["fsd", "dfs", "sfd", "ds", "ss"]
    with h5py.File(model, "w") as file:
        for order in orders:
            properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            properties.set_chunk((7,))
            steps = {"f": "set_fletcher32", "s": "set_shuffle", "d": "set_deflate"}
            for step in order:
                getattr(properties, steps[step])()
            space = h5py.h5s.create_simple(values.shape)
            data = h5py.h5d.create(file.id, order.encode(), h5py.h5t.IEEE_F64LE, space, properties)
            h5py.Dataset(data)[7:] = values[7:]
            data.write_direct_chunk((0,), values[:7].tobytes(), filter_mask=0b111)
    assert mount(model).tree() == dict.fromkeys(orders, values.tobytes())


def test_what_only_the_library_can_decode(model, mount):
    values = np.arange(-300, 300, dtype="<i4")
    with h5py.File(model, "w") as file:
        file.create_dataset("scaled", data=values, scaleoffset=0, chunks=(100,))
        file.create_dataset("szip", data=values, compression="szip", chunks=(128,))
        narrow = h5py.h5t.STD_I32BE.copy()
        narrow.set_precision(24)
        narrow.set_offset(3)
        data = h5py.h5d.create(file.id, b"narrow", narrow, h5py.h5s.create_simple(values.shape))
        h5py.Dataset(data)[:] = values
    assert mount(model).tree() == dict.fromkeys(["scaled", "szip", "narrow"], values.tobytes())


def test_values_that_were_never_written(model, mount):
    with h5py.File(model, "w", userblock_size=512) as file:
        file.create_dataset("filled", (3, 2), ">f4", fillvalue=1.5)
        file.create_dataset("zeros", (3,), "i2")
        file.create_dataset("sparse", (6,), ">i2", chunks=(2,), fillvalue=7, compression=1)[3] = 1
        file["empty"] = np.zeros((0, 3), "f4")
        file["null"] = h5py.Empty("f8")
    mnt = mount(model)
    assert mnt.tree() == {
        "filled": little_endian(np.full(6, 1.5, "f4")),
        "zeros": bytes(6),
        "sparse": little_endian(np.array([7, 7, 7, 1, 7, 7], "i2")),
        "empty": b"",
        "null": b"",
    }
    assert [mnt.tensors()[path]["shape"] for path in ("empty", "null")] == ["[0,3]", "null"]


def test_strings_are_lines(model, mount):
    many = [f"word {number}" for number in range(5000)]
    with h5py.File(model, "w") as file:
        file["fixed"] = np.array([[b"ab", b"a\0b"], [b"", b"\\\n"]])
        file["scalar"] = "caf\xe9"
        file.create_dataset("many", data=many, dtype=h5py.string_dtype(), compression="gzip")
        file.create_dataset("unset", (2,), h5py.string_dtype())
    mnt = mount(model)
    assert mnt.tree() == {
        "fixed": b"ab\na\\0b\n\n\\\\\\n\n",
        "scalar": "caf\xe9\n".encode(),
        "many": "".join(word + "\n" for word in many).encode(),
        "unset": b"\n\n",
    }
    assert {row["dtype"] for row in mnt.tensors().values()} == {"string"}


def test_other_types_read_as_stored_unless_they_hold_pointers(model, mount):
    pairs = np.array([(1, 2.5), (3, 4.5)], [("a", "i1"), ("b", ">f8")])
    with h5py.File(model, "w") as file:
        file["pairs"] = pairs
        file.create_dataset("packed", data=pairs, compression="gzip", shuffle=True)
        file.create_dataset("colour", data=[2], dtype=h5py.enum_dtype({"R": 1, "G": 2}, ">i2"))
        file.create_dataset("ragged", (1,), h5py.vlen_dtype("i4"))[0] = [1, 2]
        file["named"] = np.array([("a", 1)], [("s", h5py.string_dtype()), ("n", "i4")])
    mnt = mount(model)
    assert (mnt / "pairs").read_bytes() == (mnt / "packed").read_bytes() == pairs.tobytes()
    assert (mnt / "colour").read_bytes() == b"\2\0"
    assert mnt.tensors()["pairs"]["dtype"] == "compound"
    for path in "ragged", "named":
        assert_unreadable(mnt, path, f"{path}: its elements vary in length")


def test_a_missing_filter_is_named(model, mount):
    with h5py.File(model, "w") as file:
        data = file.create_dataset("w", (4,), "u1", compression=400, allow_unknown_filter=True)
        data.id.write_direct_chunk((0,), b"abcd")
        file["fine"] = b"text"
    mnt = mount(model)
    assert_unreadable(mnt, "w", "it needs HDF5 filter 400")
    assert (mnt / "fine").read_bytes() == b"text\n"


def test_links_stay_inside_the_mount(model, mount):
    with h5py.File(model, "w") as file:
        file["g/w"] = random(4)
        file["hard"] = file["g/w"]
        file["g/cycle"] = file["g"]
        file["g/root"] = file["/"]
        file["g/absolute"] = h5py.SoftLink("/g//./w")
        file["g/relative"] = h5py.SoftLink("cycle/w")
        file["g/climbing"] = h5py.SoftLink("../../model.h5")
        file["g/rooted"] = h5py.SoftLink(str(model))
    mnt = mount(model)
    for path in "hard", "g/absolute", "g/relative", "g/cycle/cycle/w", "g/root/g/w":
        assert os.path.samefile(mnt / path, mnt / "g/w"), path
    for path in "g/climbing", "g/rooted":
        assert (mnt / path).resolve().is_relative_to(mnt.path)
        assert not (mnt / path).exists()


def test_no_other_file_is_opened(model, mount, tmp_path):
    """Opening the pipe would block for good, whether to list or to read."""
    pipe = str(tmp_path / "pipe")
    with h5py.File(model, "w") as file:
        file["link"] = h5py.ExternalLink(pipe, "/w")
        file.create_dataset("stored", (4,), "f4", external=[(pipe, 0, 16)])
        layout = h5py.VirtualLayout((4,), "f4", maxshape=(None,))
        source = h5py.VirtualSource(pipe, "w", (4,), maxshape=(None,))
        layout[: h5py.h5s.UNLIMITED] = source[: h5py.h5s.UNLIMITED]
        file.create_virtual_dataset("virtual", layout)
    os.mkfifo(pipe)
    mnt = mount(model)
    assert os.readlink(mnt / "link") == f"{pipe}//w".replace("/", "%2F")
    assert not (mnt / "link").exists()
    assert_unreadable(mnt, "stored", "its values are in external storage")
    assert_unreadable(mnt, "virtual", "it is a virtual dataset")


def test_a_newer_encoding_costs_only_its_own_tensors(mount):
    mnt = mount(fixture("generic_latest.h5"))
    with h5py.File(fixture("generic_latest.h5"), "r") as file:
        assert (mnt / "chunked").read_bytes() == little_endian(file["chunked"])
    try:
        assert (mnt / "bool").read_bytes() == b"\1\0\1"
    except OSError:
        assert_unreadable(mnt, "bool", "in a newer encoding than libhdf5 1.")


def test_a_root_attribute_in_a_newer_encoding_hides_no_tensor(model, modelfs, tf219):
    tf219("hdf5.write_with_newer_attribute", model)
    assert modelfs("cat", model, "w").stdout == "text\n"


def test_attributes_are_text(model, mount):
    wanted = {
        "text": ("two\nlines", "two\nlines"),
        "names": (np.array([b"a", b'"b"']), r'["a", "\"b\""]'),
        "grid": (np.array([[1, -2], [3, 4]], ">i2"), "[[1, -2], [3, 4]]"),
        "large": (np.uint64(2**64 - 1), "18446744073709551615"),
        "single": (np.float32(0.1), "0.1"),
        "double": (0.1 + 0.2, "0.30000000000000004"),
        "flag": (True, "TRUE"),
        "pair": (1 + 2j, '{"r": 1, "i": 2}'),
        "blob": (np.void(b"\x00\xff"), "0x00ff"),
        "none": ([], "[]"),
        "null": (h5py.Empty("f4"), "null"),
    }
    with h5py.File(model, "w") as file:
        file["g/w"] = random(2)
        file["g/w"].attrs.update({name: value for name, (value, _) in wanted.items()})
        file["g"].attrs["of"] = "group"
        file.attrs["of"] = "root"
    mnt = mount(model)
    for name, (_, text) in wanted.items():
        assert os.getxattr(mnt / "g/w", f"user.attr.{name}").decode() == text
    assert os.getxattr(mnt, "user.attr.of") == b"root"
    assert mnt.report("meta/attributes").splitlines() == [
        "/\tof\troot",
        "/g\tof\tgroup",
        *(f"/g/w\t{name}\t{wanted[name][1]}".replace("\n", "%0A") for name in sorted(wanted)),
    ]
