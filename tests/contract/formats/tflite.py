from ..format import Format

JUDGED = {"judge": "tf219", "reader": "tflite_models.hashes", "loader": ("tflite_models.whole",)}
EDITED = {
    "rename": ("net/relu", "net/bias"),
    "swap": ("net/conv", "net/relu"),
    "overwrite": ("arith.constant3",),
}

ROWS = [
    Format(
        "tflite",
        sample="float32.tflite",
        others=("float16.tflite", "int8.tflite", "sparse.tflite", "with_zip.tflite"),
        **EDITED,
        **JUDGED,
    ),
    Format("tflite_outside", sample="buffers_outside.tflite", others=(), **EDITED, **JUDGED),
]
