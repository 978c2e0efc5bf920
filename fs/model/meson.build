model_library = static_library(
  'model',
  'dtype.c',
  dependencies: base_layer,
)
model_layer = declare_dependency(link_with: model_library, dependencies: base_layer)
