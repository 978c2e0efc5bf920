format_libraries += static_library(
  'keras',
  'config.c',
  'fit.c',
  'graph.c',
  'record.c',
  'renames.c',
  'signatures.c',
  'splice.c',
  dependencies: model_layer,
)
