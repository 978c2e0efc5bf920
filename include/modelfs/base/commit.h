/*
 * The one way in which a model's files change. A format stages new files; nothing that a reader
 * of the model can see changes until mfs_commit_finish(). Freeing a commit before that undoes it.
 */
#pragma once

#include "modelfs/base/folder.h"

typedef struct MfsCommit MfsCommit;

/* For formats. The commit owns the files, which are open for reading and writing. */

/* An empty file that will become `name`. Files go into place in the order they were staged. */
MfsFile *mfs_commit_replace(MfsCommit *commit, const char *name, GError **error);
/* The same, filled with `bytes`. */
bool mfs_commit_write(MfsCommit *commit, const char *name, const void *bytes, size_t size,
                      GError **error);
/*
 * `name` itself, to be written only from its present size on, for bytes that nothing refers to
 * until another staged file is in place. A file that has other hard links, or that another modelfs
 * has open, is copied instead.
 */
MfsFile *mfs_commit_extend(MfsCommit *commit, const char *name, GError **error);
/*
 * Finds a byte without which the framework refuses the file, such as one of its magic number. The
 * byte is below 0xfe, and no tensor's.
 */
typedef bool (*MfsSignatureFinder)(MfsFile *file, uint64_t *offset, GError **error);
/*
 * mfs_commit_replace() for a file that exists, and that `inplace` may patch. If the result is an
 * overlay (see overlay.h), the format should leave all tensors at their old offsets, or move them
 * all along by the same number of whole disk blocks. Otherwise the file is copied after all.
 */
MfsFile *mfs_commit_revise(MfsCommit *commit, const char *name, MfsSignatureFinder find_signature,
                           GError **error);
/* Rules out a patch of that revised file. The static `why` completes "because". */
void mfs_commit_require_copy(MfsCommit *commit, MfsFile *revised, const char *why);
/* Removes `name` once all the staged files are in place. */
bool mfs_commit_remove(MfsCommit *commit, const char *name, GError **error);
/* A nameless working file on the model's disk. Unlike the others, it is the caller's to free. */
MfsFile *mfs_commit_new_scratch(MfsCommit *commit, GError **error);

/* For the one caller that drives a commit. `anchor` is the model's main file. */

/*
 * Takes MFS_LOCK_TO_COMMIT, which freeing the commit ends. Fails if the model is not as `folder`
 * found it, another mount holds edits, a program is writing the model, or its disk cannot stage.
 */
MfsCommit *mfs_commit_begin(MfsFolder *folder, const char *anchor, GError **error);
/* Lets the files that are revised from now on be patched where they lie. */
void mfs_commit_allow_patches(MfsCommit *commit);

typedef struct {
    const MfsFile *file;
    uint64_t offset;
    uint64_t size;
} MfsFileRange;

/*
 * Ends the staging: each revised file becomes a patch that writes none of `tensors` (an array of
 * MfsFileRange), or else a copy, with a note that says why. Refuses a patch of a file in use.
 */
bool mfs_commit_settle(MfsCommit *commit, const GArray *tensors, GError **error);
/* The folder as it will be. Once the commit is finished, it is the folder as it is. */
MfsFolder *mfs_commit_preview(MfsCommit *commit);
bool mfs_commit_finish(MfsCommit *commit, GError **error);
/* Whether files have begun to change, so that a failed finish has not left the old model. */
bool mfs_commit_took_effect(const MfsCommit *commit);
void mfs_commit_free(MfsCommit *commit);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsCommit, mfs_commit_free)

/* Fails if a commit was cut short between its files, or within a patch. */
bool mfs_commit_check_complete(MfsFolder *folder, const char *anchor, GError **error);
/* Whether such a commit has left a file of `folder` unrecognisable. Takes no lock. */
bool mfs_commit_has_spoiled(MfsFolder *folder, const char *anchor);
/*
 * What is left to do of such a commit. Open its preview as a model, and then finish it. If there
 * is none it has no steps, and finishing it only removes what killed commits have left.
 */
MfsCommit *mfs_commit_resume(MfsFolder *folder, const char *anchor, GError **error);
bool mfs_commit_has_steps(const MfsCommit *commit);
