/* The files that people mistake for a model. Each function gives a description, or NULL. */
#pragma once

#include "modelfs/base/file.h"

/* A tar archive. It begins with a file's name, so its first bytes can pass for any format's. */
const char *mfs_foreign_tar(GBytes *head);
/* Any archive, with the advice to unpack it. */
const char *mfs_foreign_archive(MfsFile *file, GBytes *head);
/* What a download has left in the place of the file. */
const char *mfs_foreign_failed_download(MfsFile *file);
/* Any of the above, or a format that modelfs does not read. */
const char *mfs_foreign_describe(MfsFile *file, GBytes *head);
