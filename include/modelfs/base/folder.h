/*
 * The folder that holds a model, and the only way in which a format opens files. That confines
 * it to the folder, tells us which files make up the model, and lets a commit open a staged
 * model as if it were already in place.
 *
 * A `name` is a path within the folder. An absolute one, or one with "..", is refused.
 */
#pragma once

#include "modelfs/base/file.h"

/* How the name of everything that modelfs keeps beside a model begins. Listings leave it out. */
#define MFS_OUR_PREFIX ".modelfs-"

typedef struct MfsFolder MfsFolder;

MfsFolder *mfs_folder_new(const char *path, GError **error);
MfsFolder *mfs_folder_ref(MfsFolder *folder);
void mfs_folder_unref(MfsFolder *folder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsFolder, mfs_folder_unref)

const char *mfs_folder_path(const MfsFolder *folder);

/*
 * Opens a regular file read-only and counts it as part of the model. The folder owns the result,
 * and gives the same one each time. A symlink is followed, as the frameworks follow it.
 */
MfsFile *mfs_folder_open(MfsFolder *folder, const char *name, GError **error);
/* The same for a file that is served unparsed (an asset): no symlink is followed. */
MfsFile *mfs_folder_open_asset(MfsFolder *folder, const char *name, GError **error);
/*
 * As mfs_folder_open(), for a path that the open file `anchor` chooses, and so could use to
 * reach a secret. Refuses a hidden component, a file that fewer users may read than `anchor`, and
 * a symlink unless `anchor` is one too, as in a Hugging Face cache.
 */
MfsFile *mfs_folder_open_named_by(MfsFolder *folder, const char *name, const char *anchor,
                                  GError **error);
/* Opens a file without counting it as part of the model. The caller owns the result. */
MfsFile *mfs_folder_peek(MfsFolder *folder, const char *name, GError **error);
/* Whether `name` is a regular file, or a symlink to one. */
bool mfs_folder_has(MfsFolder *folder, const char *name);
/*
 * The sorted names of the files in `subfolder` ("" for the folder itself), relative to it. With
 * `deep`, also those further down, reached without symlinks. Empty if there is no such folder.
 */
GPtrArray *mfs_folder_list(MfsFolder *folder, const char *subfolder, bool deep);
/*
 * Lists the folder's own files once and for all: recognising each of them would otherwise list the
 * folder again. The folder owns the result. Only for a folder that one thread has to itself.
 */
const GPtrArray *mfs_folder_keep_listing(MfsFolder *folder);
/* The names of the folders in it, but for symlinks. Fails if the folder cannot be read. */
GPtrArray *mfs_folder_list_subfolders(MfsFolder *folder, GError **error);

/*
 * Fails, in place of any `error` that is already set, if the disk has failed a stat or a read since
 * the last call. A file that seemed absent or damaged in that time may be neither.
 */
bool mfs_folder_take_io_error(MfsFolder *folder, GError **error);

/* The MfsFiles that are part of the model, in the order of opening. Owned by the folder. */
const GPtrArray *mfs_folder_files(const MfsFolder *folder);
/* Whether `name` is one of them, and no asset. */
bool mfs_folder_is_member(MfsFolder *folder, const char *name);
/* Fails as stale if any of them has been rewritten in place. */
bool mfs_folder_check_readable(MfsFolder *folder, GError **error);
/* The same, and also if one has been replaced or removed. */
bool mfs_folder_check_unchanged(MfsFolder *folder, GError **error);
/* Whether the folder lies in the Hugging Face Hub's cache. */
bool mfs_folder_is_in_cache(const MfsFolder *folder);
/* Why the model's files must not be replaced, or NULL if they may be. The caller frees it. */
char *mfs_folder_why_read_only(MfsFolder *folder);
/* A writable file with no name, on the model's disk. */
MfsFile *mfs_folder_new_scratch(MfsFolder *folder, GError **error);
