# A line for each file, such as ['base/json_test.c', base_layer]: its path and the layer it tests.
unit_tests = [
  # base
  ['base/cursor_test.c', base_layer],
  ['base/json_test.c', base_layer],
  ['base/worker_test.c', base_layer],

  # model
  ['model/edits_test.c', model_layer],

  # values
  ['values/box_test.c', values_layer],
  ['values/npy_test.c', values_layer],
  ['values/strided_test.c', values_layer],
  ['values/values_test.c', values_layer],

  # containers
  ['containers/hdf5_test.c', storage_layer],
  ['containers/protobuf_test.c', [containers_layer, protobuf_c]],

  # formats/keras
  ['formats/keras/builtin_test.c', formats_layer],
  ['formats/keras/fit_test.c', formats_layer],
  ['formats/keras/renames_test.c', formats_layer],
  ['formats/keras/scope_test.c', formats_layer],

  # formats/tensorflow
  ['formats/tensorflow/slice_test.c', [formats_layer, tensorflow_schema]],
  ['formats/tensorflow/table_test.c', formats_layer],
  ['formats/tensorflow/graph_test.c', [formats_layer, tensorflow_schema]],
  ['formats/tensorflow/proto_test.c', [formats_layer, tensorflow_schema]],

  # storage
  ['storage/verify_staged_test.c', storage_layer],

  # tree
  ['tree/filename_test.c', tree_layer],
  ['tree/session_test.c', tree_layer],
]

executable('unruly_worker', 'base/unruly_worker.c', dependencies: base_layer)

foreach unit : unit_tests
  name = unit[0].split('.')[0]
  program = executable(
    name.underscorify(),
    unit[0],
    dependencies: [unit[1], criterion],
    # For headers that are private to a folder: #include "formats/keras/config.h".
    include_directories: include_directories('../../fs'),
    c_args: '-DFIXTURES="@0@"'.format(meson.project_source_root() / 'tests/fixtures'),
  )
  test(name, program, args: ['--jobs=1'], env: {'G_SLICE': 'always-malloc'}, timeout: 300)
endforeach
