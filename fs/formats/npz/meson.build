format_libraries += static_library('npz', 'edit.c', 'read.c', dependencies: containers_layer)
