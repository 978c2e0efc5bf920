format_libraries += static_library('plain_hdf5', 'plain.c', dependencies: containers_layer)
