# Each folder adds its library to this list.
format_libraries = []

subdir('hdf5')
subdir('keras')
subdir('tensorflow')
subdir('safetensors')

formats_library = static_library(
  'formats',
  'copy.c',
  'documents.c',
  'foreign.c',
  'head.c',
  'model.c',
  'place.c',
  'save.c',
  'signature.c',
  'succession.c',
  'table.c',
  link_with: format_libraries,
  dependencies: model_layer,
)
formats_layer = declare_dependency(link_with: formats_library, dependencies: model_layer)
