/* The first bytes of a file, by which its format is recognised. */
#pragma once

#include "modelfs/base/file.h"

/* The first 4 KiB, or all of a shorter file. */
GBytes *mfs_head_load(MfsFile *file, GError **error);
bool mfs_head_has_at(GBytes *head, size_t offset, const char *text);
bool mfs_head_mentions(GBytes *head, const char *text);
