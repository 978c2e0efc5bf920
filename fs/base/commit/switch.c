/*
 * Putting staged files into place. What holds at every instant, across a power cut too:
 *
 *  1. A file is switched only by rename(), and only once its new content is synced.
 *  2. Whatever it refers to (appended bytes, a new file) is synced before that.
 *  3. If several files are switched, a synced note names them all from before the first switch
 *     until after the last is synced. They are switched, and synced, in order.
 *  4. Until the first switch, a failure is undone. From then on the only way is forward.
 */
#include "commit_private.h"

#include "../files/file_private.h"
#include "../files/folder_private.h"
#include "intent.h"
#include "modelfs/base/progress.h"
#include "modelfs/base/scope.h"

#include <fcntl.h>
#include <stdio.h>

static bool make_durable(const MfsCommit *commit, const MfsStep *step, GError **error)
{
    if (step->staged_name) {
        MfsFile *like =
            step->old ? step->old : mfs_folder_open(commit->folder, commit->anchor, error);
        if (!like || !mfs_file_take_identity(step->writer, like, error))
            return false;
    }
    return !step->writer || mfs_file_sync(step->writer, error);
}

static bool describe(GArray *note, const MfsStep *step, GError **error)
{
    struct stat old = mfs_file_stat(step->old);
    struct stat staged = {0};
    if (step->writer && fstat(mfs_file_fd(step->writer), &staged) != 0)
        return mfs_fail_errno(error, errno, "%s", step->name);
    MfsIntentStep line = {g_strdup(step->name), step->kind == MFS_STEP_REMOVE,
                          mfs_file_state_of(&old), mfs_file_state_of(&staged), old.st_ino};
    g_array_append_val(note, line);
    return true;
}

static bool write_note(MfsCommit *commit, GError **error)
{
    g_autoptr(GArray) note = mfs_intent_new();
    for (MfsStepKind kind = MFS_STEP_REPLACE; kind <= MFS_STEP_REMOVE; kind++) {
        for (guint i = 0; i < commit->steps->len; i++) {
            const MfsStep *step = commit->steps->pdata[i];
            if (step->kind == kind && !describe(note, step, error))
                return false;
        }
    }
    if (note->len < 2)
        return true;
    g_autofree char *name = mfs_intent_note_name(commit->anchor);
    g_autoptr(GString) text = mfs_intent_format(note);
    commit->has_note = true;
    g_autoptr(MfsFile) file = mfs_commit_create_file(commit, name, "the note of intent", error);
    MfsFile *anchor = file ? mfs_folder_open(commit->folder, commit->anchor, error) : NULL;
    /* Whoever can read the model must be able to learn that it is half switched. */
    return anchor && mfs_file_write(file, 0, text->str, text->len, error) &&
           mfs_file_take_identity(file, anchor, error) && mfs_file_sync(file, error) &&
           mfs_folder_sync_parent(commit->folder, name, error);
}

static bool check_still_staged(const MfsCommit *commit, const MfsStep *step, GError **error)
{
    struct stat ours = mfs_file_stat(step->reader);
    struct stat there;
    if (fstatat(commit->folder->fd, step->staged_name, &there, AT_SYMLINK_NOFOLLOW) != 0)
        return mfs_fail_errno(error, errno, "the staged %s", step->name);
    return mfs_stat_same_file(&ours, &there) ||
           mfs_fail(error, MFS_ERROR_STALE, "the staged %s was replaced by another program",
                    step->name);
}

static bool perform(MfsCommit *commit, MfsStep *step, GError **error)
{
    const char *leaf;
    MFS_AUTO_FD parent = mfs_folder_open_parent(commit->folder, step->name, &leaf, error);
    if (parent < 0 || (step->staged_name && !check_still_staged(commit, step, error)))
        return false;
    if (step->kind == MFS_STEP_REMOVE) {
        if (unlinkat(parent, leaf, 0) != 0)
            return mfs_fail_errno(error, errno, "cannot remove %s", step->name);
    } else if (renameat(commit->folder->fd, step->staged_name, parent, leaf) != 0) {
        return mfs_fail_errno(error, errno, "cannot put the new %s into place", step->name);
    }
    g_clear_pointer(&step->staged_name, g_free);
    commit->took_effect |= step->kind != MFS_STEP_CREATE;
    return mfs_folder_sync_parent(commit->folder, step->name, error);
}

static bool perform_all(MfsCommit *commit, MfsStepKind kind, GError **error)
{
    for (guint i = 0; i < commit->steps->len; i++) {
        MfsStep *step = commit->steps->pdata[i];
        if (step->kind == kind && !perform(commit, step, error))
            return false;
    }
    return true;
}

static bool prepare(MfsCommit *commit, GError **error)
{
    for (guint i = 0; i < commit->steps->len; i++)
        if (!make_durable(commit, commit->steps->pdata[i], error))
            return false;
    /* The look at the model comes last, as syncing takes long and a framework does not lock. */
    return mfs_folder_take_io_error(commit->folder, error) && mfs_progress_advance(0, error) &&
           perform_all(commit, MFS_STEP_CREATE, error) && write_note(commit, error) &&
           mfs_folder_check_unchanged(commit->folder, error);
}

/* A note may have come with a download, so it can replace only what proves to be the model. */
static bool check_resumed_steps(const MfsCommit *commit, GError **error)
{
    for (guint i = 0; i < commit->steps->len; i++) {
        const MfsStep *step = commit->steps->pdata[i];
        if (step->kind == MFS_STEP_REPLACE &&
            !(commit->preview && mfs_folder_is_member(commit->preview, step->name)))
            return mfs_refuse(error, "the note of intent names %s, which is not part of the model",
                              step->name);
    }
    return true;
}

bool mfs_commit_finish(MfsCommit *commit, GError **error)
{
    if (commit->resumed ? !check_resumed_steps(commit, error) : !prepare(commit, error))
        return false;
    if (!perform_all(commit, MFS_STEP_REPLACE, error) ||
        !perform_all(commit, MFS_STEP_REMOVE, error))
        return false;
    commit->took_effect = true;
    /* A note that outlives its last step is a harmless leftover, so this needs no sync. */
    if (commit->has_note)
        mfs_commit_sweep(commit);
    return true;
}
