/* h5py's LZF filter. h5py builds it in, so its users seldom have the plugin. */
#pragma once

#define MFS_LZF_FILTER 32000

void mfs_lzf_filter_register(void);
