from ..format import Format, annotate


def write_template(meta):
    (meta / "chat_template").write_text("{{ messages[0]['content'] }}\n")


JUDGED = {"judge": "torch", "reader": "gguf_models.hashes", "loader": ("gguf_models.whole",)}

ROWS = [
    Format(
        "gguf",
        sample="lora.gguf",
        others=("llama*.gguf", "plain*.gguf", "quants.gguf", "python_only.gguf"),
        rename=("blk/0", "blk/7"),
        swap=("blk/0", "blk/1"),
        overwrite=("blk/0/attn_q/weight/lora_a",),
        add="extra",
        remove="blk/0",
        document=annotate("metadata.json"),
        is_patched=True,
        **JUDGED,
    ),
    Format(
        "gguf_parts",
        sample="llama_split",
        others=(),
        rename=("blk", "layers"),
        swap=("blk/0", "blk/1"),
        overwrite=("blk/0/attn_norm/weight", "output_norm/weight"),
        add="extra",
        remove="blk/1",
        document=write_template,
        across_files=("mv", "rm"),
        is_patched=True,
        **JUDGED,
    ),
]
