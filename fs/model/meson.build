# These loops must be vectorised, and must round the same way on every machine.
codecs_library = static_library(
  'codecs',
  'codecs/blocks.c',
  'codecs/small_floats.c',
  'codecs/small_integers.c',
  'codecs/super_blocks.c',
  c_args: ['-ffp-contract=off', '-fno-trapping-math'],
  override_options: ['optimization=3'],
  dependencies: [base_layer, cc.find_library('m', required: false)],
)

model_library = static_library(
  'model',
  'catalogue.c',
  'data.c',
  'dtype.c',
  'edits.c',
  'lazy_data.c',
  'name.c',
  'tensor.c',
  link_with: codecs_library,
  dependencies: base_layer,
)
model_layer = declare_dependency(link_with: model_library, dependencies: base_layer)
