subdir('worker')

format_libraries += static_library(
  'hdf5_container',
  'attributes.c',
  'batch.c',
  'blob.c',
  'cache.c',
  'chunks.c',
  'container.c',
  'filters.c',
  'grid.c',
  'listing.c',
  'overlap.c',
  'plain.c',
  'plan.c',
  'strings.c',
  'survey.c',
  'values.c',
  'writer.c',
  c_args: '-DMFS_HDF5_WORKER_BUILD_FOLDER="@0@"'.format(meson.current_build_dir() / 'worker'),
  dependencies: [model_layer, dependency('libisal', include_type: 'system')],
)
