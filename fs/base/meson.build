base_library = static_library(
  'base',
  'cursor.c',
  include_directories: public_headers,
  dependencies: glib,
)
base_layer = declare_dependency(
  link_with: base_library,
  include_directories: public_headers,
  dependencies: glib,
)
