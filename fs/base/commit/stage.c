/* Staging: the part of a commit that changes nothing a reader of the model can see. */
#include "commit_private.h"

#include "../files/disk.h"
#include "../files/file_private.h"
#include "../files/folder_private.h"
#include "../files/lock_private.h"
#include "leftovers.h"
#include "modelfs/base/progress.h"

#include <fcntl.h>

MfsCommit *mfs_commit_begin(MfsFolder *folder, const char *anchor, GError **error)
{
    g_autoptr(MfsCommit) commit = mfs_commit_new(folder, anchor, error);
    if (!commit || !mfs_commit_check_complete(folder, anchor, error) ||
        !mfs_folder_check_unchanged(folder, error) ||
        !mfs_lock_check_no_held_edits(folder, anchor, error) ||
        !mfs_folder_check_replaceable(folder, error))
        return NULL;
    if (mfs_leftovers_sync(folder, anchor))
        mfs_leftovers_remove(folder, anchor);
    return g_steal_pointer(&commit);
}

static bool check_same_file(MfsFile *a, MfsFile *b, GError **error)
{
    struct stat a_state = mfs_file_stat(a);
    struct stat b_state = mfs_file_stat(b);
    return mfs_stat_same_file(&a_state, &b_state) ||
           mfs_fail(error, MFS_ERROR_STALE, "%s was replaced by another program", mfs_file_name(a));
}

char *mfs_commit_new_spare_name(const MfsCommit *commit)
{
    g_autofree char *prefix = mfs_note_prefix(commit->anchor);
    return g_strdup_printf("%snew%u", prefix, commit->steps->len);
}

/* The note numbers the files that it switches, and so do their staged names. */
static MfsStep *add_staged_step(MfsCommit *commit, MfsStepKind kind, const char *name, MfsFile *old)
{
    char *staged_name = kind == MFS_STEP_CREATE
                            ? mfs_commit_new_spare_name(commit)
                            : mfs_note_staged_name(commit->anchor, commit->replacements);
    MfsStep *step = mfs_commit_add_step(commit, kind, name, old);
    step->staged_name = staged_name;
    return step;
}

bool mfs_commit_create_staged(MfsCommit *commit, MfsStep *step, GError **error)
{
    step->writer = mfs_folder_open_exactly(commit->folder, step->staged_name,
                                           O_RDWR | O_CREAT | O_EXCL, step->name, error);
    if (step->writer)
        step->reader =
            mfs_folder_open_exactly(commit->folder, step->staged_name, O_RDONLY, step->name, error);
    if (!step->reader || !check_same_file(step->reader, step->writer, error))
        return false;
    mfs_file_begin_own_writes(step->reader);
    return true;
}

MfsFile *mfs_commit_replace(MfsCommit *commit, const char *name, GError **error)
{
    MfsFile *old = NULL;
    if (mfs_folder_has(commit->folder, name)) {
        old = mfs_folder_open(commit->folder, name, error);
        if (!old)
            return NULL;
    }
    MfsStep *step = add_staged_step(commit, old ? MFS_STEP_REPLACE : MFS_STEP_CREATE, name, old);
    return mfs_commit_create_staged(commit, step, error) ? step->writer : NULL;
}

void mfs_commit_allow_patches(MfsCommit *commit)
{
    commit->in_place = true;
}

const char *mfs_commit_why_unpatchable(const MfsCommit *commit)
{
    if (!mfs_disk_has_sure_leases(commit->folder->fd))
        return "on this kind of disk, no lease shows who has it open";
    return mfs_file_can_keep_scratch() ? NULL : "too many files are open to patch one more";
}

MfsFile *mfs_commit_revise(MfsCommit *commit, const char *name, MfsSignatureFinder find_signature,
                           GError **error)
{
    commit->has_revisions = true;
    const char *why_copied = commit->in_place ? mfs_commit_why_unpatchable(commit) : NULL;
    if (why_copied)
        mfs_task_note("%s is saved by copy, because %s", name, why_copied);
    if (why_copied || !commit->in_place)
        return mfs_commit_replace(commit, name, error);
    MfsFile *old = mfs_folder_open(commit->folder, name, error);
    if (!old)
        return NULL;
    MfsStep *step = add_staged_step(commit, MFS_STEP_PATCH, name, old);
    step->find_signature = find_signature;
    step->writer = mfs_overlay_new(old, mfs_commit_new_scratch(commit, error));
    return step->writer;
}

void mfs_commit_require_copy(MfsCommit *commit, MfsFile *revised, const char *why)
{
    for (guint i = 0; i < commit->steps->len; i++) {
        MfsStep *step = commit->steps->pdata[i];
        if (step->writer == revised)
            step->why_copied = why;
    }
}

bool mfs_commit_write(MfsCommit *commit, const char *name, const void *bytes, size_t size,
                      GError **error)
{
    MfsFile *file = mfs_commit_replace(commit, name, error);
    return file && mfs_file_write(file, 0, bytes, size, error);
}

static MfsFile *replace_by_copy(MfsCommit *commit, MfsFile *old, GError **error)
{
    MfsFile *file = mfs_commit_replace(commit, mfs_file_name(old), error);
    return file && mfs_file_copy(file, 0, old, 0, mfs_file_size(old), error) ? file : NULL;
}

/* A second link is another model's file, and a reader would take the growth for a rewrite. */
static bool can_extend_in_place(MfsCommit *commit, MfsFile *file, bool *can, GError **error)
{
    *can = false;
    struct stat now;
    bool has_one_link =
        mfs_folder_stat(commit->folder, mfs_file_name(file), &now, 0) && now.st_nlink == 1;
    return mfs_file_check_unchanged(file, error) &&
           (!has_one_link || mfs_lock_if_sole_user(commit->folder, can, error));
}

MfsFile *mfs_commit_extend(MfsCommit *commit, const char *name, GError **error)
{
    MfsFile *old = mfs_folder_open(commit->folder, name, error);
    bool in_place;
    if (!old || !can_extend_in_place(commit, old, &in_place, error))
        return NULL;
    if (!in_place)
        return replace_by_copy(commit, old, error);

    g_autoptr(MfsFile) writer = mfs_folder_open_exactly(commit->folder, name, O_RDWR, name, error);
    if (!writer || !check_same_file(writer, old, error))
        return NULL;
    MfsStep *step = mfs_commit_add_step(commit, MFS_STEP_EXTEND, name, old);
    step->writer = g_steal_pointer(&writer);
    step->reader = mfs_file_ref(old);
    mfs_file_begin_own_writes(old);
    return step->writer;
}

bool mfs_commit_remove(MfsCommit *commit, const char *name, GError **error)
{
    MfsFile *old = mfs_folder_open(commit->folder, name, error);
    return old && mfs_commit_add_step(commit, MFS_STEP_REMOVE, name, old);
}

MfsFile *mfs_commit_new_scratch(MfsCommit *commit, GError **error)
{
    return mfs_folder_new_scratch(commit->folder, error);
}
