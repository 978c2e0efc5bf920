storage_library = static_library(
  'storage',
  'contents.c',
  'copy.c',
  'create.c',
  'create_check.c',
  'foreign.c',
  'hugging_face/companions.c',
  'hugging_face/config.c',
  'hugging_face/contradictions.c',
  'location.c',
  'model.c',
  'recognise.c',
  'save.c',
  'stamp.c',
  'verify_staged.c',
  dependencies: formats_layer,
)
storage_layer = declare_dependency(link_with: storage_library, dependencies: formats_layer)
