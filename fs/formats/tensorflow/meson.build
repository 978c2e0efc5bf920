subdir('schema')

format_libraries += static_library(
  'tensorflow',
  'proto.c',
  'wire.c',
  dependencies: [model_layer, tensorflow_schema],
)
