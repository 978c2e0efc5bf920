"""Input past a limit is refused by name, and a huge tensor is served lazily, all within a cap."""

import json
import os
import struct
import subprocess
import tempfile
import zipfile
import zlib

import h5py
import pytest

from support import bundles, gguf_files, safetensors_files
from support.bundles import field, varint
from support.models import fixture
from support.settings import LONG

MAX_SECONDS = 10
MAX_BYTES = 1 << 30
TENSORS, RANK, COMPONENTS, JSON_BYTES, PROTOBUF_BYTES = 1_000_000, 32, 256, 100_000_000, 2**31
GGUF = gguf_files.Encoder()
ABYSS = "[" * 100_000 + "]" * 100_000


@pytest.fixture
def capped(modelfs, record_property):
    """Runs a command, whose worker counts too. Gives its status and the start of its output."""

    def run(*arguments):
        # The sanitizer would otherwise hold back 256 MB of freed memory.
        options = modelfs.env["ASAN_OPTIONS"] + ":quarantine_size_mb=1"
        with tempfile.TemporaryFile() as errors:
            child = subprocess.Popen(
                ["prlimit", f"--cpu={MAX_SECONDS}", modelfs.path, *arguments],
                env={**modelfs.env, "ASAN_OPTIONS": options},
                stdout=subprocess.PIPE,
                stderr=errors,
            )
            with child.stdout:
                output = child.stdout.read(1 << 16)
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
            output += os.pread(errors.fileno(), 1 << 16, 0)
        seconds, size = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024
        record_property("cost", (seconds, size))
        assert seconds < MAX_SECONDS
        assert size < MAX_BYTES
        return child.returncode, output.decode(errors="replace")

    return run


def safetensors(folder, *members, data=0):
    header = safetensors_files.header_of(*members)
    return safetensors_files.write_raw(folder / "model.safetensors", header, data)


def bundle(folder, key, shape):
    rows = [(b"", bundles.header()), (key, bundles.entry("float32", shape, size=4))]
    (folder / "model.data-00000-of-00001").write_bytes(bytes(4))
    (folder / "model.index").write_bytes(bundles.table(rows))
    return folder / "model.index"


def archive(folder, name, pieces):
    """A sound .keras file, but for one member."""
    path = folder / "model.keras"
    with (
        zipfile.ZipFile(fixture("k3_seq.keras")) as source,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as target,
    ):
        for other in set(source.namelist()) - {name}:
            target.writestr(other, source.read(other))
        with target.open(name, "w") as member:
            for piece in pieces:
                member.write(piece)
    return path


def with_hole(path, start, size):
    path.write_bytes(start)
    os.truncate(path, len(start) + size)
    return path


def nested(wrap):
    message = b""
    for _ in range(10_000):
        message = wrap(message)
    return message


def saved_model(folder, graph):
    (folder / "saved_model.pb").write_bytes(field(1, 1) + field(2, graph))
    return folder


def many_tensors(folder):
    info = '{"dtype":"U8","shape":[0],"data_offsets":[0,0]}'
    return safetensors(folder, *(f'"{i}":{info}' for i in range(TENSORS + 1)))


def many_in_an_index(folder):
    shard = safetensors(folder, safetensors_files.member("0", 0, 0)).rename(folder / "s")
    return safetensors_files.write_index(folder, dict.fromkeys(range(TENSORS + 1), shard.name))


def many_in_a_keras_index(folder):
    path = folder / "model.weights.json"
    weights = {f"/{i}/vars": ["model_00000.weights.h5"] for i in range(TENSORS + 1)}
    path.write_text(json.dumps({"metadata": {}, "weight_map": weights}))
    return path


def many_in_a_bundle(folder):
    path = bundle(folder, b"w", [])
    entry = bundles.entry("float32", [], size=4)
    rows = [(b"%07d" % i, entry) for i in range(TENSORS + 1)]
    path.write_bytes(bundles.table([(b"", bundles.header()), *rows], rows_in_block=1000))
    return path


def high_rank(folder):
    return safetensors(folder, safetensors_files.member("w", 0, 1, shape=[1] * (RANK + 1)), data=1)


def high_rank_in_a_bundle(folder):
    return bundle(folder, b"w", [1] * (RANK + 1))


def long_path(folder):
    return safetensors(folder, safetensors_files.member("a." * COMPONENTS + "w", 0, 0))


def long_path_in_a_bundle(folder):
    return bundle(folder, b"a/" * COMPONENTS + b"w", [])


def long_path_in_hdf5(folder):
    with h5py.File(folder / "model.h5", "w") as file:
        file["a/" * COMPONENTS + "w"] = 1
    return folder / "model.h5"


def long_header(folder):
    start = (JSON_BYTES + 1).to_bytes(8, "little") + b'{"w":{'
    return with_hole(folder / "model.safetensors", start, JSON_BYTES)


def long_index(folder):
    return with_hole(folder / "model.safetensors.index.json", b'{"weight_map":{', JSON_BYTES)


def long_config(folder):
    return archive(folder, "config.json", [b"{}", *[b" " * (JSON_BYTES // 100)] * 100])


def deep_header(folder):
    return safetensors(folder, f'"__metadata__":{{"a":{ABYSS}}}')


def deep_config(folder):
    return archive(folder, "config.json", [f'{{"config":{ABYSS}}}'.encode()])


def deep_saved_model(folder):
    """An object graph with a variable whose replica has a replica, and so on."""
    variable = nested(lambda replica: field(8, replica))
    return saved_model(folder, field(7, field(1, field(7, variable))))


def deep_meta_graph():
    """Conditions within conditions."""
    contexts = field(2, field(1, nested(lambda context: field(6, field(1, context)))))
    return field(4, field(1, b"cond_context") + field(2, contexts)), 0


def long_saved_model(folder):
    start = field(1, 1) + b"\x12" + varint(PROTOBUF_BYTES)
    return with_hole(folder / "saved_model.pb", start, PROTOBUF_BYTES)


def long_meta_graph():
    return b"\x7a" + varint(PROTOBUF_BYTES), PROTOBUF_BYTES


def empty_nodes(folder):
    """Two bytes in the file are over a hundred once unpacked."""
    return saved_model(folder, field(2, field(1, b"") * 20_000_000))


def tiny_values(folder):
    """Within the limit, and with as many tokens as that allows."""
    return archive(folder, "config.json", [b'{"a":[', *[b"0," * 499_000] * 100, b"0]}"])


def zip_bomb(folder):
    """Its directory is all that is read, so a claim is as good as the bytes."""
    path = archive(folder, "model.weights.h5", [bytes(1234567)])
    sizes = ((1234567).to_bytes(4, "little"), (4 * 10**9).to_bytes(4, "little"))
    path.write_bytes(path.read_bytes().replace(*sizes))
    return path


def endless_links(folder):
    """Forty groups, each linked twice from the one before, make 2**40 paths."""
    with h5py.File(folder / "model.h5", "w") as file:
        group = file
        for _ in range(40):
            below = group["b"] = group.create_group("a")
            group = below
        group["w"] = 1
    return folder / "model.h5"


def gguf_start(folder, tensors, keys, rest=b"", hole=0):
    return with_hole(folder / "model.gguf", GGUF.start(tensors, keys) + rest, hole)


def many_tensors_in_gguf(folder):
    return gguf_start(folder, TENSORS + 1, 0)


def many_keys_in_gguf(folder):
    return gguf_start(folder, 0, 2**63)


def long_header_in_gguf(folder):
    strings = GGUF.pair("a", gguf_files.ARRAY, GGUF.pack("IN", gguf_files.STRING, 2**62))
    return gguf_start(folder, 0, 1, strings, hole=2**32)


def deep_arrays_in_gguf(folder):
    arrays = GGUF.pack("IN", gguf_files.ARRAY, 1) * 100_000
    return gguf_start(folder, 0, 1, GGUF.pair("a", gguf_files.ARRAY, arrays))


def high_rank_in_gguf(folder):
    return gguf_files.write(folder / "model.gguf", [gguf_files.Tensor("w", shape=[1] * (RANK + 1))])


REFUSALS = {
    many_tensors_in_gguf: "the limit of 1000000 tensors",
    many_keys_in_gguf: "the limit of 1000000 keys",
    long_header_in_gguf: "past the limit of 100000000 bytes",
    deep_arrays_in_gguf: "deeper than the limit of 200",
    high_rank_in_gguf: "its rank is 33, and the limit is 32",
    high_rank: "its rank is 33, and the limit is 32",
    high_rank_in_a_bundle: "the limit is 32",
    long_path: "a path has 257 components, and the limit is 256",
    long_path_in_a_bundle: "a path has 257 components, and the limit is 256",
    long_path_in_hdf5: "past the limit of 256 components",
    long_header: "past the limit of 100000000",
    long_index: "100000000",
    long_config: "100000000",
    deep_header: "JSON nested more than 200 deep",
    deep_config: "JSON nested more than 200 deep",
    deep_saved_model: "nested deeper than the limit of 200",
    long_saved_model: "the limit of 2 GiB of protobuf",
    empty_nodes: "more parts than the limit on memory allows",
    zip_bomb: "over 100 times its size, like a zip bomb",
}
# Making these takes seconds, and a sanitizer would take them past the cap.
if LONG:
    REFUSALS |= {
        tiny_values: "JSON with more than the limit of 20000000 values",
        many_tensors: "1000000 tensors",
        many_in_an_index: "1000000 tensors",
        many_in_a_keras_index: "the limit of 1000000",
        many_in_a_bundle: "the limit of 1000000 tensors",
    }


@pytest.mark.parametrize("make", REFUSALS)
def test_a_refusal_names_the_limit(capped, tmp_path, make):
    status, output = capped("check", make(tmp_path))
    assert REFUSALS[make] in output
    assert status in (1, 2)


@pytest.mark.parametrize(
    ("make", "limit"),
    [(deep_meta_graph, "deeper than the limit of 200"), (long_meta_graph, "limit of 2 GiB")],
)
def test_a_graph_past_a_limit_is_not_edited(capped, copy_model, make, limit):
    """A checkpoint is read without its graph, so the refusal comes with the edit."""
    model = copy_model("tf114_ckpt_adam")
    graph = model / "model-288.meta"
    more, hole = make()
    with_hole(graph, graph.read_bytes() + more, hole)
    status, output = capped("mv", model, "head", "top")
    assert limit in output
    assert status == 1


def test_groups_with_endless_paths_are_listed_once(capped, tmp_path):
    assert capped("ls", endless_links(tmp_path)) == (0, "a/" * 40 + "w\n")


def test_a_model_at_the_limits_opens(capped, tmp_path):
    key = "a." * (COMPONENTS - 1) + "w"
    model = safetensors(tmp_path, safetensors_files.member(key, 0, 1, shape=[1] * RANK), data=1)
    assert capped("ls", model) == (0, key.replace(".", "/") + "\n")


def test_a_chunk_that_unpacks_past_its_size_is_not_unpacked(capped, tmp_path):
    packer = zlib.compressobj()
    start = packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)
    megabyte = packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)
    with h5py.File(tmp_path / "model.h5", "w") as file:
        bomb = file.create_dataset("w", (2**22,), "u1", chunks=(2**22,), compression="gzip")
        bomb.id.write_direct_chunk((0,), start + megabyte * 2048)
    status, output = capped("cat", tmp_path / "model.h5", "w")
    assert status == 2
    assert "chunk" in output


def unallocated(folder):
    with h5py.File(folder / "model.h5", "w") as file:
        file.create_dataset("w", (2**20, 2**20), "u1", chunks=(1, 2**16))
    return folder / "model.h5"


def sparse(folder):
    member = safetensors_files.member("w", 0, 2**40, shape=[2**20, 2**20])
    return safetensors(folder, member, data=2**40)


@pytest.mark.parametrize("make", [unallocated, sparse])
def test_a_terabyte_is_served_lazily(capped, tmp_path, make):
    model = make(tmp_path)
    assert "[1048576,1048576]" in capped("ls", "-l", model)[1]
    assert capped("cat", model, "w")[1].startswith("\0" * (1 << 16))
    assert "(1048576, 1048576)" in capped("cat", "--npy", model, "w")[1]
    model.unlink()


@pytest.mark.parametrize("shape", [[2**40], [2**62, 2**62]])
def test_a_shape_that_its_bytes_do_not_fill_is_not_believed(capped, tmp_path, shape):
    member = safetensors_files.member("w", 0, 4, shape=shape)
    for model in (bundle(tmp_path, b"w", shape), safetensors(tmp_path, member, data=4)):
        status, output = capped("cat", model, "w")
        assert (status, output[:9]) == (2, "modelfs: ")


def test_a_block_of_a_terabyte_is_refused_unread(capped, tmp_path):
    size = 1 << 40
    row = b"\0\0" + varint(size - 32)
    handle = varint(0) + varint(size)
    index = b"\0\0" + varint(len(handle)) + handle + struct.pack("<II", 0, 1) + b"\0"
    footer = b"\0\0" + varint(size + 5) + varint(len(index) - 1)
    with (tmp_path / "model").open("wb") as file:
        file.write(row)
        file.seek(size + 5)
        file.write(index + struct.pack("<I", bundles.masked_crc(index)))
        file.write(footer.ljust(40, b"\0") + bundles.table([])[-8:])
    status, output = capped("ls", tmp_path / "model")
    assert status == 2
    assert "is larger than 2 GiB" in output
    (tmp_path / "model").unlink()
