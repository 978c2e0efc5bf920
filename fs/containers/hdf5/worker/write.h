/* Writes a tensor's bytes, found at `offset` of `fd`, into a dataset. */
#pragma once

#include "library.h"

bool mfs_write_over(hid_t file, uint64_t address, int fd, uint64_t offset, GError **error);
bool mfs_write_new(hid_t file, const char *path, MfsDtype dtype, MfsShape shape, int fd,
                   uint64_t offset, GError **error);
