subdir('schema')

format_libraries += static_library(
  'tensorflow',
  'graph.c',
  'graph_edit.c',
  'proto.c',
  'prune.c',
  'references.c',
  'saver.c',
  'signatures.c',
  'tf1.c',
  'tf1_graph_file.c',
  'tf1_roles.c',
  'traced_calls.c',
  'usage.c',
  'variables.c',
  'wire.c',
  dependencies: [model_layer, tensorflow_schema, dependency('libxxhash')],
)
