format_libraries += static_library(
  'safetensors',
  'claim.c',
  'edit.c',
  'header.c',
  'index.c',
  'index_write.c',
  'keys.c',
  'safetensors.c',
  'shard_write.c',
  dependencies: containers_layer,
)
