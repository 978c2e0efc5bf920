container_libraries += static_library(
  'shard_index_container',
  'index.c',
  'index_write.c',
  'match.c',
  'open.c',
  'recognise.c',
  'stage.c',
  dependencies: values_layer,
)
