# mount(8) looks for helpers in /sbin alone, whatever the prefix.
helper_dir = get_option('mount_helper_dir')
if helper_dir == ''
  helper_dir = get_option('prefix') in ['/usr', '/usr/local'] ? '/sbin' : get_option('sbindir')
endif

foreach verb : ['mount', 'umount']
  helper = verb + '.modelfs'
  configure_file(
    input: helper,
    output: helper,
    configuration: {'bindir': (get_option('prefix') / get_option('bindir')).substring(1)},
    install_dir: helper_dir,
    install_mode: 'rwxr-xr-x',
  )
  # The kernel lists the type as fuse.modelfs, and fstab may name it so.
  install_symlink(verb + '.fuse.modelfs', pointing_to: helper, install_dir: helper_dir)
endforeach

install_data('modelfs-git-diff', install_dir: get_option('bindir'), install_mode: 'rwxr-xr-x')

data_dir = get_option('datadir')
install_data(
  'completions/modelfs.bash',
  rename: 'modelfs',
  install_dir: data_dir / 'bash-completion/completions',
)
# Debian's zsh searches site-functions below /usr/local, and vendor-completions below /usr.
zsh_dir = get_option('prefix') == '/usr' ? 'zsh/vendor-completions' : 'zsh/site-functions'
install_data('completions/modelfs.zsh', rename: '_modelfs', install_dir: data_dir / zsh_dir)
