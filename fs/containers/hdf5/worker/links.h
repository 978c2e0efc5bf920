/* Edits to the links of a file. A path is raw, has no leading '/', and leads through groups only.
 */
#pragma once

#include "library.h"

/* Opens the group at `path`, making it and those above it as needed. */
hid_t mfs_links_make_group(hid_t file, const char *path, GError **error);
/* Makes the groups above `path`, and refuses if the path is taken. */
bool mfs_links_make_way(hid_t file, const char *path, GError **error);
/* The properties for a new link of this name. */
hid_t mfs_links_properties(const char *name);

/* Moves a link to `path`, which must be free and in a group that exists. */
bool mfs_links_rename(hid_t file, uint64_t group, const char *name, const char *path,
                      GError **error);
/* Between leaving and arriving, a link waits in a group of its own, so that names can swap. */
bool mfs_links_detach(hid_t file, uint64_t group, const char *name, uint64_t number,
                      GError **error);
bool mfs_links_attach(hid_t file, uint64_t number, const char *path, GError **error);
bool mfs_links_unlink(hid_t file, uint64_t group, const char *name, GError **error);
bool mfs_links_retarget(hid_t file, const char *path, const char *target, GError **error);
/* Removes the waiting group, which must be empty again. */
bool mfs_links_settle(hid_t file, GError **error);

/* An absolute path that nothing in the root has. The caller frees it. */
char *mfs_links_free_path(hid_t file);
