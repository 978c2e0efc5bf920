/* A commit's list of steps, its preview, and undoing it. */
#include "commit_private.h"

#include "../files/file_private.h"
#include "../files/folder_private.h"
#include "modelfs/base/lock.h"
#include "modelfs/base/scope.h"
#include "note.h"

#include <fcntl.h>

static void free_step(void *pointer)
{
    MfsStep *step = pointer;
    mfs_file_unref(step->reader);
    mfs_file_unref(step->writer);
    mfs_file_unref(step->old);
    mfs_patch_free(step->patch);
    g_free(step->staged_name);
    g_free(step->name);
    g_free(step);
}

MfsCommit *mfs_commit_new(MfsFolder *folder, const char *anchor, GError **error)
{
    if (!mfs_lock(folder, anchor, MFS_LOCK_TO_COMMIT, error))
        return NULL;
    MfsCommit *commit = g_new0(MfsCommit, 1);
    commit->folder = mfs_folder_ref(folder);
    commit->anchor = g_strdup(anchor);
    commit->steps = g_ptr_array_new_with_free_func(free_step);
    return commit;
}

MfsStep *mfs_commit_add_step(MfsCommit *commit, MfsStepKind kind, const char *name, MfsFile *old)
{
    MfsStep *step = g_new0(MfsStep, 1);
    *step = (MfsStep){.kind = kind,
                      .name = g_strdup(name),
                      .old = old ? mfs_file_ref(old) : NULL,
                      .progress.gap_at = MFS_NO_GAP};
    g_ptr_array_add(commit->steps, step);
    commit->replacements += kind == MFS_STEP_REPLACE || kind == MFS_STEP_PATCH;
    return step;
}

bool mfs_commit_for_each(MfsCommit *commit, MfsStepKind kind, MfsStepVisitor visit, GError **error)
{
    for (guint i = 0; i < commit->steps->len; i++) {
        MfsStep *step = commit->steps->pdata[i];
        if (step->kind == kind && !visit(commit, step, error))
            return false;
    }
    return true;
}

MfsFolder *mfs_commit_preview(MfsCommit *commit)
{
    if (!commit->preview)
        commit->preview = mfs_folder_new_preview(commit->folder);
    for (guint i = 0; i < commit->steps->len; i++) {
        const MfsStep *step = commit->steps->pdata[i];
        mfs_folder_overlay(commit->preview, step->name, step->reader);
        /* The disk can be writing the files while they are verified. */
        if (step->writer)
            mfs_file_start_sync(step->writer);
    }
    return commit->preview;
}

bool mfs_commit_has_steps(const MfsCommit *commit)
{
    return commit->steps->len > 0;
}

bool mfs_commit_took_effect(const MfsCommit *commit)
{
    return commit->took_effect;
}

/* Leaves an extended file as it was, down to its mtime. */
static void cut_back(const MfsStep *step)
{
    struct stat before = mfs_file_stat(step->old);
    g_auto(MfsBorrowedFd) borrowed = mfs_file_borrow_fd(step->writer, NULL);
    if (mfs_file_size(step->writer) > (uint64_t)before.st_size &&
        mfs_file_truncate(step->writer, (uint64_t)before.st_size, NULL))
        futimens(borrowed.fd, (struct timespec[]){before.st_atim, before.st_mtim});
}

static void undo(const MfsCommit *commit)
{
    /* The note goes first: while it stands, a staged file that is gone looks switched. */
    g_autofree char *note = mfs_note_name(commit->anchor);
    if (commit->has_note && unlinkat(commit->folder->fd, note, 0) != 0 && errno != ENOENT)
        return;
    for (guint i = 0; i < commit->steps->len; i++) {
        const MfsStep *step = commit->steps->pdata[i];
        if (step->kind == MFS_STEP_EXTEND)
            cut_back(step);
        else if (step->staged_name)
            unlinkat(commit->folder->fd, step->staged_name, 0);
        else if (step->kind == MFS_STEP_CREATE)
            unlinkat(commit->folder->fd, step->name, 0);
    }
}

/* What the killed commit staged stays for the next repair, but this repair's own copies go. */
static void undo_resumed(const MfsCommit *commit)
{
    for (guint i = 0; i < commit->steps->len; i++) {
        const MfsStep *step = commit->steps->pdata[i];
        if (step->writer && step->staged_name)
            unlinkat(commit->folder->fd, step->staged_name, 0);
    }
}

void mfs_commit_free(MfsCommit *commit)
{
    if (!commit)
        return;
    if (commit->resumed)
        undo_resumed(commit);
    else if (!commit->took_effect)
        undo(commit);
    for (guint i = 0; i < commit->steps->len; i++) {
        MfsStep *step = commit->steps->pdata[i];
        /* First, since some disks change a file's time when its writer closes it. */
        g_clear_pointer(&step->writer, mfs_file_unref);
        if (step->reader && step->kind != MFS_STEP_PATCH)
            mfs_file_end_own_writes(step->reader);
    }
    if (commit->preview)
        mfs_folder_clear_overlay(commit->preview);
    g_ptr_array_unref(commit->steps);
    /* Before the unlock, or the next editor would be refused for edits that are saved. */
    if (commit->took_effect)
        mfs_lock_withdraw_edits(commit->folder);
    mfs_unlock(commit->folder, MFS_LOCK_TO_COMMIT);
    mfs_folder_unref(commit->preview);
    mfs_folder_unref(commit->folder);
    g_free(commit->anchor);
    g_free(commit);
}
