project(
  'modelfs',
  'c',
  version: '0.2.0',
  meson_version: '>= 0.61',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-D_FILE_OFFSET_BITS=64',
  '-DMODELFS_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wformat=2',
    '-Wmissing-prototypes',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wvla',
    '-Wno-missing-field-initializers',
    '-fstack-protector-strong',
  ),
  language: 'c',
)

subdir('fs')
subdir('mount-scripts')
subdir('man')

criterion = dependency('criterion', required: get_option('unit_tests'), include_type: 'system')
if criterion.found()
  subdir('tests/unit')
  subdir('tests/faults')
endif
subdir('tests/bench')
if criterion.found() or get_option('fuzzing')
  subdir('tests/fuzz')
endif
