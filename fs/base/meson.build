base_library = static_library(
  'base',
  'cursor.c',
  'error.c',
  'escape.c',
  'file.c',
  'file_copy.c',
  'file_identity.c',
  'folder.c',
  'folder_list.c',
  'folder_state.c',
  'json.c',
  'json_parse.c',
  'json_write.c',
  'lock.c',
  'progress.c',
  include_directories: public_headers,
  dependencies: [glib, threads],
)
base_layer = declare_dependency(
  link_with: base_library,
  include_directories: public_headers,
  dependencies: [glib, threads],
)
