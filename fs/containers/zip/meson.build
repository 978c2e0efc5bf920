container_libraries += static_library(
  'zip_container',
  'archive.c',
  'checksum.c',
  'compression.c',
  'directory.c',
  'records.c',
  'relocate.c',
  'writer.c',
  dependencies: [values_layer, dependency('zlib'), dependency('libisal')],
)
