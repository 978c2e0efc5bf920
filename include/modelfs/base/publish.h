/*
 * Making a new file or folder that appears whole or not at all, even after a kill or a full disk.
 *
 * Files are written in a hidden folder beside the destination, where they can be opened and
 * verified. Finishing renames them into place, and never replaces anything. Freeing an unfinished
 * publication removes it all; what a kill leaves is removed by the next one to that destination.
 *
 * A `name` is a path within the hidden folder. Its subfolders are made as needed.
 */
#pragma once

#include "modelfs/base/folder.h"

typedef struct MfsPublication MfsPublication;

/* Fails with MFS_ERROR_USAGE if `destination` exists. A final "/" makes no difference. */
MfsPublication *mfs_publication_begin(const char *destination, GError **error);
void mfs_publication_free(MfsPublication *publication);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsPublication, mfs_publication_free)

/* An empty file, for reading and writing. The publication owns it, and closes it at a preview. */
MfsFile *mfs_publication_create(MfsPublication *publication, const char *name, GError **error);
/* Like mfs_folder_take_io_error(), for the files that were so created. */
bool mfs_publication_take_io_error(MfsPublication *publication, GError **error);
/* Copies the file `name` of `source`, through a symlink if it is one. The copy is writable. */
bool mfs_publication_copy_file(MfsPublication *publication, MfsFolder *source, const char *name,
                               GError **error);

/* Whether to copy the file or folder `name`. */
typedef bool (*MfsCopyFilter)(const char *name, void *context);
/*
 * Copies all that `source` holds and `wanted` accepts (NULL accepts all), except .git and our own
 * files. A symlink becomes a real file or folder if it leads to where the model's files lie, such
 * as a cache's blobs. Any other stays a symlink.
 */
bool mfs_publication_copy_folder(MfsPublication *publication, MfsFolder *source,
                                 MfsCopyFilter wanted, void *context, GError **error);

/* Syncs and closes the files made so far, and gives the hidden folder's path, to verify them. */
const char *mfs_publication_preview(MfsPublication *publication, GError **error);

/* The file `name` becomes the destination. If `name` is NULL, the whole hidden folder does. */
bool mfs_publication_finish(MfsPublication *publication, const char *name, GError **error);
/*
 * Each of `names` goes to the same item of `paths`, all beside the destination. They appear in
 * order, so put last the file without which there is no model. Both lists end with NULL.
 */
bool mfs_publication_finish_each(MfsPublication *publication, const char *const *names,
                                 const char *const *paths, GError **error);
/* Removes a file or folder that was published, with all that it holds. */
void mfs_publication_withdraw(const char *path);
