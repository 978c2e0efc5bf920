"""Reads HDF5 with a newer library than the system's."""

import h5py


def write_with_newer_attribute(path):
    with h5py.File(path, "w", libver="latest") as file:
        file["w"] = b"text"
        file.attrs["flag"] = True


def values(path):
    with h5py.File(path, "r") as file:
        return {name: repr(item[()]) for name, item in file.items() if hasattr(item, "shape")}
