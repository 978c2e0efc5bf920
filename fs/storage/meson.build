storage_library = static_library(
  'storage',
  'copy.c',
  'foreign.c',
  'location.c',
  'model.c',
  'recognise.c',
  'save.c',
  'verify_staged.c',
  dependencies: formats_layer,
)
storage_layer = declare_dependency(link_with: storage_library, dependencies: formats_layer)
