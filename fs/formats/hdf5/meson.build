format_libraries += static_library(
  'plain_hdf5',
  'create.c',
  'plain.c',
  dependencies: containers_layer,
)
