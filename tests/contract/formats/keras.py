from support.models import fixture

from ..format import OPTIMIZER, Format, name_model

ROWS = [
    Format(
        "keras_h5",
        sample="tfk219_seq.h5",
        others=("net.h5", "*_func.h5", "*_seq_weights.h5"),
        judge="tf219",
        reader="whole.hdf5_hashes",
        loader=("whole.keras_h5",),
        rename=("dense", "first"),
        swap=("dense", "dense_1"),
        overwrite=("dense/bias",),
        remove=OPTIMIZER,
        document=name_model,
        uses_worker=True,
    ),
    Format(
        "keras",
        sample="k3_func.keras",
        others=("net.keras", "k3_func_*.keras", "tf215_func.keras"),
        judge="tf219",
        reader="whole.keras_archive_hashes",
        loader=("whole.keras_archive",),
        rename=("encoder", "first"),
        swap=("encoder", "dense"),
        overwrite=("encoder/bias",),
        remove=OPTIMIZER,
        document=name_model,
        uses_worker=True,
    ),
    Format(
        "keras_shards",
        sample="k3_sharded.weights.json",
        others=(),
        judge="tf219",
        reader="whole.keras_shards_hashes",
        loader=("whole.keras_shards", fixture("k3_seq_b.keras")),
        rename=("dense", "first"),
        swap=("dense", "dense_1"),
        overwrite=("dense/kernel", "dense_1/bias"),
        across_files=("overwrite",),
        uses_worker=True,
    ),
]
