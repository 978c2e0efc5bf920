/* What a killed commit has left beside a model: how far it came, and clearing it away. */
#pragma once

#include "modelfs/base/folder.h"
#include "note.h"
#include "patch_progress.h"

typedef enum {
    MFS_STEP_PENDING, /* the old or half-patched file is there, and so is the staged one */
    MFS_STEP_DONE,
    MFS_STEP_CHANGED,     /* the file is neither old nor new */
    MFS_STEP_STAGED_LOST, /* the file is old, but the staged one is gone or has changed */
} MfsStepStatus;

/* The note of a commit that is half done. It has no steps if there is no such commit. */
MfsNote *mfs_leftovers_read_note(MfsFolder *folder, const char *anchor, GError **error);
/* A failure of the disk is left for mfs_folder_take_io_error(). */
MfsStepStatus mfs_leftovers_step_status(const MfsFolder *folder, const char *anchor,
                                        const MfsNote *note, guint index);

typedef struct {
    MfsFile *file;
    MfsPatch *patch;
    MfsPatchProgress progress;
} MfsLeftPatch;

/* The same for a step that patches, with what it finds. That is whole if the step is pending. */
MfsStepStatus mfs_leftovers_find_patch(const MfsFolder *folder, const char *anchor,
                                       const MfsNote *note, guint index, MfsLeftPatch *found);
void mfs_left_patch_clear(MfsLeftPatch *found);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MfsLeftPatch, mfs_left_patch_clear)

/* Syncs a step that is done, since the kill may have come before its sync. */
bool mfs_leftovers_sync_step(const MfsFolder *folder, const MfsNoteStep *step, GError **error);
/* Syncs the last switch of a commit that was killed just after making it. */
bool mfs_leftovers_sync(const MfsFolder *folder, const char *anchor);
/* Removes the note and the staged files. The commit must not be half done. */
void mfs_leftovers_remove(const MfsFolder *folder, const char *anchor);
