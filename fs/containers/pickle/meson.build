container_libraries += static_library(
  'pickle_container',
  'opcode.c',
  'read.c',
  'value.c',
  'write.c',
  dependencies: values_layer,
)
