from ..format import Format

ROWS = [
    Format(
        "hdf5",
        sample="generic_userblock.h5",
        others=("generic.h5",),
        judge="tf219",
        reader="whole.hdf5_hashes",
        loader=("whole.hdf5",),
        rename=("w", "v"),
        swap=("w", "unallocated"),
        overwrite=("w",),
        add="extra",
        remove="w",
        uses_worker=True,
        is_patched=True,
    ),
]
