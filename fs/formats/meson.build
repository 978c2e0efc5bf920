# Each folder adds its library to this list.
format_libraries = []

subdir('hdf5')

subdir('keras')

subdir('tensorflow')

subdir('safetensors')
