protobuf_c = dependency('libprotobuf-c', include_type: 'system')

container_libraries += static_library(
  'protobuf_container',
  'unpack.c',
  'wire.c',
  dependencies: [values_layer, protobuf_c],
)
