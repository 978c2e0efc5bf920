# One program holds every target. It replays files, or with -Dfuzzing=true it is driven by libFuzzer.
fuzzing = get_option('fuzzing')
executable(
  fuzzing ? 'fuzz' : 'replay',
  fuzzing ? 'mutate.c' : 'replay.c',
  'checksums.c',
  'fuzz.c',
  'gguf.c',
  'intent.c',
  'json.c',
  'keras.c',
  'model.c',
  'npy.c',
  'path.c',
  'pickle.c',
  'table.c',
  'unpack.c',
  'worker_replies.c',
  'zip.c',
  dependencies: tree_layer,
  include_directories: include_directories('../../fs'),
  link_args: [
    fuzzing ? '-fsanitize=fuzzer' : [],
    '-Wl,--wrap=mfs_crc32c_mask',
    '-Wl,--wrap=mfs_worker_call',
    '-Wl,--wrap=crc32_gzip_refl',
  ],
)
