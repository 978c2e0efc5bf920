protobuf_c = dependency('libprotobuf-c', include_type: 'system')

container_libraries += static_library(
  'protobuf_container',
  'reader.c',
  'repeated.c',
  'splice.c',
  'unpack.c',
  'wire.c',
  dependencies: [values_layer, protobuf_c],
)
