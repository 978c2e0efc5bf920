from ..format import Format, annotate

LAYERS = "_orig_mod/model/layers"

ROWS = [
    Format(
        "safetensors",
        sample="net.safetensors",
        others=("dtypes.safetensors",),
        judge="tf219",
        reader="whole.safetensors_hashes",
        loader=("whole.safetensors_file",),
        rename=("head", "top"),
        swap=("head", "hidden"),
        overwrite=("head/bias",),
        add="extra",
        remove="head",
        document=annotate("metadata.json"),
        is_patched=True,
    ),
    Format(
        "safetensors_shards",
        sample="sharded",
        others=(),
        judge="tf219",
        reader="whole.safetensors_hashes",
        loader=("whole.safetensors_shards",),
        rename=("_orig_mod", "plain"),
        swap=(f"{LAYERS}/0", f"{LAYERS}/1"),
        overwrite=(f"{LAYERS}/0/norm/gamma", f"{LAYERS}/1/norm/gamma"),
        add="extra",
        remove=f"{LAYERS}/1",
        document=annotate("**/*.json"),
        across_files=("mv", "rm"),
        is_patched=True,
    ),
]
