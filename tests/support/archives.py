"""Takes .keras files apart and together with Python's zipfile, as Keras does."""

import io
import zipfile

import h5py
import numpy as np

WEIGHTS = "model.weights.h5"


def members(path):
    """{name: bytes}, in order. Reading checks each CRC."""
    with zipfile.ZipFile(path) as archive:
        return {member.filename: archive.read(member) for member in archive.infolist()}


def pack(path, contents, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return path


def unpack(path, folder):
    with zipfile.ZipFile(path) as archive:
        archive.extractall(folder)
    return folder


def stored_range(path, name):
    """Where a member's stored bytes are in the archive, as (offset, size)."""
    with zipfile.ZipFile(path) as archive, open(path, "rb") as file:
        member = archive.getinfo(name)
        file.seek(member.header_offset + 26)
        lengths = np.frombuffer(file.read(4), "<u2")
        return file.tell() + int(lengths.sum()), member.compress_size


def weight_files(model):
    """The HDF5 files of a .keras file, a .weights.h5 file or a shard index, opened."""
    if model.suffix == ".keras":
        return [h5py.File(io.BytesIO(members(model)[WEIGHTS]))]
    if model.suffix == ".json":
        pattern = model.name.replace(".weights.json", "_*.weights.h5")
        return [h5py.File(shard) for shard in sorted(model.parent.glob(pattern))]
    return [h5py.File(model)]


def walk(model, read):
    """{path: read(object)} over all the weight files, where that is not None."""
    found = {}
    for file in weight_files(model):
        with file:
            paths = []
            file.visit(paths.append)
            found.update({path: value for path in paths if (value := read(file[path])) is not None})
    return found


def datasets(model):
    return walk(model, lambda x: x[...].tobytes() if isinstance(x, h5py.Dataset) else None)


def name_attributes(model):
    return walk(model, lambda x: x.attrs.get("name"))


def with_windows_paths(path, model):
    """A copy of a .keras file as Keras 2 writes it on Windows: each object is one group."""
    contents = members(model)
    image = io.BytesIO()
    with h5py.File(io.BytesIO(contents[WEIGHTS])) as old, h5py.File(image, "w") as new:
        groups = []
        old.visit(lambda name: groups.append(name) if name.split("/")[-1] == "vars" else None)
        for name in groups:
            owner = name.rpartition("/")[0].replace("/", "\\")
            old.copy(name, new.require_group(owner or "/"), "vars")
    return pack(path, {**contents, WEIGHTS: image.getvalue()})
