# Each folder adds its library to this list.
format_libraries = []

subdir('hdf5')
subdir('keras')
subdir('tensorflow')
subdir('safetensors')
subdir('gguf')
subdir('onnx')
subdir('pytorch')
subdir('npz')
subdir('tflite')

formats_library = static_library(
  'formats',
  'documents.c',
  'dotted_keys.c',
  'optimizer.c',
  'signature.c',
  'table.c',
  'upgrade.c',
  link_with: format_libraries,
  dependencies: containers_layer,
)
formats_layer = declare_dependency(link_with: formats_library, dependencies: containers_layer)
