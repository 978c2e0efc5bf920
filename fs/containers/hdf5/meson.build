subdir('worker')

container_libraries += static_library(
  'hdf5_container',
  'attributes.c',
  'batch.c',
  'blob.c',
  'cache.c',
  'chunks.c',
  'container.c',
  'filters.c',
  'link_steps.c',
  'listing.c',
  'memory.c',
  'object_graph.c',
  'overlap.c',
  'requests.c',
  'shape_message.c',
  'strings.c',
  'superblock.c',
  'values.c',
  'writer.c',
  c_args: '-DMFS_HDF5_WORKER_BUILD_FOLDER="@0@"'.format(meson.current_build_dir() / 'worker'),
  dependencies: [
    values_layer,
    dependency('libisal', include_type: 'system'),
    cc.find_library('m', required: false),
  ],
)
