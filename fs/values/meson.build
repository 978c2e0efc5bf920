# The inner loops are built once for each instruction set, and chosen at run time.
instruction_sets = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  instruction_sets += {'avx2': ['-mavx2']}
endif

kernel_libraries = []
foreach name, flags : instruction_sets
  kernel_libraries += static_library(
    'kernels_' + name,
    'kernels.c',
    c_args: flags + ['-ffp-contract=off', '-DKERNELS_NAME=mfs_kernels_' + name],
    override_options: ['optimization=3'],
    dependencies: base_layer,
  )
endforeach

xxhash = dependency('libxxhash')
xxhash_dispatches = cc.has_function(
  'XXH3_64bits_update_dispatch',
  prefix: '#include <xxh_x86dispatch.h>',
  dependencies: xxhash,
)

values_library = static_library(
  'values',
  'box.c',
  'cast.c',
  'compare.c',
  'diff.c',
  'figures.c',
  'find_renamed.c',
  'gather.c',
  'heat_map.c',
  'jobs.c',
  'npy_array.c',
  'not_finite.c',
  'npy_header.c',
  'npy_import.c',
  'number.c',
  'records.c',
  'squares.c',
  'stats.c',
  'strided.c',
  'tally.c',
  'view_npy.c',
  'view_png.c',
  'view_stats.c',
  'view_text.c',
  c_args: xxhash_dispatches ? ['-DMFS_XXHASH_DISPATCHES'] : [],
  link_with: kernel_libraries,
  dependencies: [
    model_layer,
    dependency('libpng', include_type: 'system'),
    xxhash,
    dependency('zlib'),
    cc.find_library('m', required: false),
  ],
)
values_layer = declare_dependency(link_with: values_library, dependencies: model_layer)
