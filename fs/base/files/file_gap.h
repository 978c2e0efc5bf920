/* Making room inside a file: ext4 and XFS can move its later blocks along without copying them. */
#pragma once

#include "modelfs/base/folder.h"

/* Inserts a hole of whole disk blocks, before the file's last byte. */
bool mfs_file_insert_gap(MfsFile *file, uint64_t offset, uint64_t size, GError **error);
/*
 * The kernel drops a file from the page cache before it moves the blocks, which for a large file is
 * nearly all of the time. This does that beforehand, from `offset` on, and on all cores.
 */
void mfs_file_prepare_gap(MfsFile *file, uint64_t offset);
/* Finds out, without touching `file`, whether it could take that gap. */
bool mfs_file_probe_gap(MfsFolder *folder, MfsFile *file, uint64_t offset, uint64_t size,
                        bool *is_possible, GError **error);
/* Fails if the disk, or the user's quota, has no room for `size` more bytes in `folder`. */
bool mfs_folder_probe_room(MfsFolder *folder, uint64_t size, GError **error);
/* Finds the first hole from `offset` on. If there is none, both results are the file's size. */
bool mfs_file_find_hole(MfsFile *file, uint64_t offset, uint64_t *begin, uint64_t *end,
                        GError **error);
