executable(
  'bare',
  'bare.c',
  c_args: fuse_arguments,
  dependencies: [glib, libfuse],
  build_by_default: criterion.found(),
)
