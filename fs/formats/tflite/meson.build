format_libraries += static_library(
  'tflite',
  'edit.c',
  'flatbuffer.c',
  'scales.c',
  'signatures.c',
  'tensors.c',
  'tflite.c',
  dependencies: containers_layer,
)
