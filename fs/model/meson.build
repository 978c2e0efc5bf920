subdir('values')

model_library = static_library(
  'model',
  'catalogue.c',
  'data.c',
  'dtype.c',
  'edits.c',
  'name.c',
  'tensor.c',
  values_sources,
  dependencies: [base_layer, values_dependency],
)
model_layer = declare_dependency(link_with: model_library, dependencies: base_layer)
