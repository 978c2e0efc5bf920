install_man(
  'modelfs.1',
  'modelfs.5',
  'modelfs-comparing.7',
  'modelfs-copying.7',
  'modelfs-folders.7',
  'modelfs-gguf.5',
  'modelfs-hdf5.5',
  'modelfs-inplace.7',
  'modelfs-keras.5',
  'modelfs-keras3.7',
  'modelfs-onnx.5',
  'modelfs-pytorch.5',
  'modelfs-safetensors.5',
  'modelfs-tensorflow.5',
  'modelfs-tflite.5',
  'modelfs-recipes.7',
  'mount.modelfs.8',
)
install_symlink(
  'umount.modelfs.8',
  pointing_to: 'mount.modelfs.8',
  install_dir: get_option('mandir') / 'man8',
)
