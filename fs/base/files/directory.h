/*
 * The system calls on a directory that commits and publications share. Paths are relative to a
 * descriptor, as for openat(). A failure sets errno.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The names in a directory, without "." and "..", or NULL. `flags` are added to those of open(). */
GPtrArray *mfs_directory_read(int at, const char *path, int flags);
/* Makes the directory's entries durable. */
bool mfs_directory_sync(int at, const char *path);
/* A rename that fails with EEXIST where it would replace something. */
bool mfs_directory_rename_to_new(int from_at, const char *from, int to_at, const char *to);
