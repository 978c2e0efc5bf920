# Each folder adds its library to this list.
container_libraries = []

subdir('hdf5')
subdir('pickle')
subdir('protobuf')
subdir('shard_index')
subdir('zip')

containers_layer = declare_dependency(link_with: container_libraries, dependencies: values_layer)
