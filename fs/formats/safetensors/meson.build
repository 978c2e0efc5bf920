format_libraries += static_library(
  'safetensors',
  'create.c',
  'edit.c',
  'header.c',
  'keys.c',
  'safetensors.c',
  'tied_notes.c',
  'write.c',
  dependencies: containers_layer,
)
