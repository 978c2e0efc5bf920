libfuse = dependency('fuse3', version: '>= 3.10', include_type: 'system')
fuse_arguments = ['-DFUSE_USE_VERSION=' + (libfuse.version().version_compare('>= 3.12') ? '312' : '35')]
if libfuse.version().version_compare('>= 3.14')
  fuse_arguments += '-DHAVE_FUSE_CUSTOM_IO'
endif

fuse_library = static_library(
  'fuse',
  'attributes.c',
  'caller.c',
  'commit.c',
  'direct_map.c',
  'files.c',
  'flags.c',
  'folders.c',
  'mount.c',
  'names.c',
  'process.c',
  'read.c',
  'remote.c',
  'source.c',
  c_args: fuse_arguments,
  dependencies: [tree_layer, libfuse],
)
fuse_layer = declare_dependency(link_with: fuse_library, dependencies: tree_layer)
