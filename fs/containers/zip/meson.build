container_libraries += static_library(
  'zip_container',
  'archive.c',
  'checksum.c',
  'rewrite.c',
  dependencies: [values_layer, dependency('libzip'), dependency('zlib'), dependency('libisal')],
)
