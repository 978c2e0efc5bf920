model_library = static_library(
  'model',
  'catalogue.c',
  'data.c',
  'dtype.c',
  'edits.c',
  'name.c',
  'tensor.c',
  dependencies: base_layer,
)
model_layer = declare_dependency(link_with: model_library, dependencies: base_layer)
