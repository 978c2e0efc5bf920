# One library a layer, each given only the layer below and its own third-party libraries.
public_headers = include_directories('../include')
glib = dependency('glib-2.0', version: '>= 2.68', include_type: 'system')
threads = dependency('threads')

subdir('base')
subdir('model')
subdir('values')
subdir('containers')
subdir('formats')
subdir('storage')
subdir('tree')
subdir('fuse')
subdir('cli')

modelfs = executable('modelfs', 'main.c', dependencies: cli_layer, install: true)
