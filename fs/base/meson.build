base_library = static_library(
  'base',
  'cursor.c',
  'json.c',
  'json_parse.c',
  'json_write.c',
  include_directories: public_headers,
  dependencies: glib,
)
base_layer = declare_dependency(
  link_with: base_library,
  include_directories: public_headers,
  dependencies: glib,
)
