# Where worker programs are installed, below the prefix.
helpers_folder = get_option('libexecdir') / 'modelfs'

base_library = static_library(
  'base',
  'commit.c',
  'commit_resume.c',
  'commit_switch.c',
  'cursor.c',
  'doubt.c',
  'error.c',
  'escape.c',
  'file.c',
  'file_copy.c',
  'file_identity.c',
  'folder.c',
  'folder_list.c',
  'folder_state.c',
  'intent.c',
  'json.c',
  'json_diff.c',
  'json_parse.c',
  'json_write.c',
  'lock.c',
  'message.c',
  'parallel.c',
  'progress.c',
  'worker.c',
  'worker_frame.c',
  'worker_serve.c',
  c_args: [
    '-DMFS_BUILD_ROOT="@0@"'.format(meson.project_build_root()),
    '-DMFS_HELPERS="@0@"'.format(get_option('prefix') / helpers_folder),
    '-DMFS_HELPERS_FROM_BINDIR="@0@"'.format('..' / helpers_folder),
  ],
  include_directories: public_headers,
  dependencies: [glib, threads],
)
base_layer = declare_dependency(
  link_with: base_library,
  include_directories: public_headers,
  dependencies: [glib, threads],
)
