/*
 * Putting staged files into place. What holds at every instant, across a power cut too:
 *
 *  1. A file is switched only by rename(), and only once its new content is synced.
 *  2. Whatever it refers to (appended bytes, a new file) is synced before that.
 *  3. If several files are switched, a synced note names them all from before the first switch
 *     until after the last is synced. They are switched, and synced, in order.
 *  4. Until the first switch, a failure is undone. From then on the only way is forward.
 *  5. A patch is synced beside the model, and named by a synced note, before the live file is
 *     written. Its first byte counts as a switch. See patch_apply.c for the rest.
 */
#include "commit_private.h"

#include "../files/file_gap.h"
#include "../files/file_private.h"
#include "../files/folder_private.h"
#include "../files/lock_private.h"
#include "digest.h"
#include "leftovers.h"
#include "modelfs/base/progress.h"
#include "modelfs/base/scope.h"

#include <fcntl.h>
#include <stdio.h>

/* What is slow about the live file is done now, so that its signature is spoiled only briefly. */
static bool prepare_live_file(const MfsStep *step, GError **error)
{
    if (!mfs_file_sync(step->old, error))
        return false;
    if (step->patch->facts.gap_size > 0)
        mfs_file_prepare_gap(step->old, step->patch->facts.gap_offset);
    return true;
}

static bool store_patch(const MfsCommit *commit, const MfsStep *step, GError **error)
{
    size_t size;
    const void *content = g_bytes_get_data(step->patch->content, &size);
    g_autoptr(MfsFile) file = mfs_folder_open_exactly(commit->folder, step->staged_name,
                                                      O_RDWR | O_CREAT | O_EXCL, step->name, error);
    return file && mfs_file_write(file, 0, content, size, error) &&
           mfs_file_take_identity(file, step->old, error) && mfs_file_sync(file, error);
}

static bool make_durable(const MfsCommit *commit, const MfsStep *step, GError **error)
{
    if (step->kind == MFS_STEP_PATCH)
        return commit->resumed ||
               (store_patch(commit, step, error) && prepare_live_file(step, error));
    if (!step->writer)
        return true;
    if (step->staged_name) {
        MfsFile *like =
            step->old ? step->old : mfs_folder_open(commit->folder, commit->anchor, error);
        if (!like || !mfs_file_take_identity(step->writer, like, error))
            return false;
    }
    return mfs_file_sync(step->writer, error);
}

static bool measure(MfsFile *file, MfsFileState *state, GError **error)
{
    state->size = mfs_file_size(file);
    return mfs_digest_file(file, &state->digest, error);
}

static bool describe(MfsNote *note, const MfsStep *step, GError **error)
{
    MfsNoteStep line = {step->kind == MFS_STEP_REMOVE ? MFS_NOTE_REMOVE : MFS_NOTE_REPLACE,
                        .inode = mfs_file_stat(step->old).st_ino};
    if (step->kind == MFS_STEP_PATCH)
        line = (MfsNoteStep){MFS_NOTE_PATCH, .patch = step->patch->facts};
    else if (!measure(step->old, &line.old_state, error) ||
             (step->reader && !measure(step->reader, &line.new_state, error)))
        return false;
    line.name = g_strdup(step->name);
    g_array_append_val(note->steps, line);
    return true;
}

static bool takes_a_file_away(const MfsStep *step)
{
    return step->kind == MFS_STEP_REPLACE || step->kind == MFS_STEP_REMOVE ||
           step->kind == MFS_STEP_REBUILD;
}

/* One rename needs no note. */
static bool needs_note(const MfsCommit *commit)
{
    size_t switches = 0;
    for (guint i = 0; i < commit->steps->len; i++) {
        const MfsStep *step = commit->steps->pdata[i];
        if (step->kind == MFS_STEP_PATCH)
            return true;
        switches += takes_a_file_away(step);
    }
    return switches > 1;
}

/* The steps with a staged file come first, so that its number is that of their line. */
static bool fill_note(const MfsCommit *commit, MfsNote *note, GError **error)
{
    for (guint i = 0; i < commit->steps->len; i++) {
        const MfsStep *step = commit->steps->pdata[i];
        if ((step->kind == MFS_STEP_REPLACE || step->kind == MFS_STEP_PATCH) &&
            !describe(note, step, error))
            return false;
    }
    for (guint i = 0; i < commit->steps->len; i++) {
        const MfsStep *step = commit->steps->pdata[i];
        if (step->kind == MFS_STEP_REMOVE && !describe(note, step, error))
            return false;
    }
    return true;
}

static bool write_note(MfsCommit *commit, const MfsNote *note, GError **error)
{
    if (note->steps->len == 0)
        return true;
    g_autofree char *name = mfs_note_name(commit->anchor);
    g_autoptr(GString) text = mfs_note_format(note);
    commit->has_note = true;
    g_autoptr(MfsFile) file = mfs_folder_open_exactly(
        commit->folder, name, O_RDWR | O_CREAT | O_EXCL, "the note of intent", error);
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
    mfs_file_set_path(step->reader, commit->folder->shared_fd, step->name);
    commit->took_effect |= step->kind != MFS_STEP_CREATE;
    return mfs_folder_sync_parent(commit->folder, step->name, error);
}

/* All that takes long, so that nobody waits for it. */
static bool prepare(MfsCommit *commit, MfsNote *note, GError **error)
{
    for (guint i = 0; i < commit->steps->len; i++)
        if (!make_durable(commit, commit->steps->pdata[i], error))
            return false;
    return (commit->resumed || !needs_note(commit) || fill_note(commit, note, error)) &&
           mfs_folder_take_io_error(commit->folder, error) && mfs_progress_advance(0, error);
}

/* A framework takes no lock, so this look at the model comes just before the first switch. */
static bool check_undisturbed(const MfsCommit *commit, GError **error)
{
    for (guint i = 0; i < commit->steps->len; i++) {
        const MfsStep *step = commit->steps->pdata[i];
        if (takes_a_file_away(step) && !mfs_file_check_no_writer(step->old, error))
            return false;
    }
    return mfs_folder_check_unchanged(commit->folder, error);
}

static bool switch_all(MfsCommit *commit, GError **error)
{
    bool done = mfs_commit_begin_patches(commit, error) &&
                mfs_commit_for_each(commit, MFS_STEP_REPLACE, perform, error) &&
                mfs_commit_for_each(commit, MFS_STEP_REMOVE, perform, error) &&
                mfs_commit_for_each(commit, MFS_STEP_REBUILD, perform, error) &&
                mfs_commit_complete_patches(commit, error);
    mfs_commit_end_leases(commit);
    return done;
}

bool mfs_commit_finish(MfsCommit *commit, GError **error)
{
    g_autoptr(MfsNote) note = mfs_note_new();
    if ((commit->resumed && !mfs_commit_vet_resumed_steps(commit, error)) ||
        !prepare(commit, note, error))
        return false;
    MFS_AUTO_FD lock = mfs_lock_to_switch(commit->folder, error);
    if (lock < 0 || !mfs_commit_for_each(commit, MFS_STEP_CREATE, perform, error) ||
        !write_note(commit, note, error) || !check_undisturbed(commit, error) ||
        !switch_all(commit, error))
        return false;
    commit->took_effect = true;
    /* A note that outlives its last step is harmless, so its removal needs no sync. */
    if (commit->has_note &&
        (mfs_commit_has_steps(commit) || mfs_leftovers_sync(commit->folder, commit->anchor)))
        mfs_leftovers_remove(commit->folder, commit->anchor);
    return true;
}
