# A library of its own and a system header, so that warnings and lint pass over generated code.
schema_sources = custom_target(
  input: 'tensorflow.proto',
  output: ['tensorflow.pb-c.c', 'tensorflow.pb-c.h'],
  command: [
    find_program('protoc-c', 'protoc'),
    '--proto_path=@CURRENT_SOURCE_DIR@',
    '--c_out=@OUTDIR@',
    '@INPUT@',
  ],
)
tensorflow_schema = declare_dependency(
  sources: schema_sources[1],
  include_directories: include_directories('.', is_system: true),
  link_with: static_library('schema', schema_sources, c_args: '-w', dependencies: protobuf_c),
  dependencies: protobuf_c,
)
