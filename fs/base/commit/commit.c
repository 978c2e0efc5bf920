/* Staging: the part of a commit that changes nothing a reader of the model can see. */
#include "commit_private.h"

#include "../files/file_private.h"
#include "../files/folder_private.h"
#include "intent.h"
#include "modelfs/base/lock.h"
#include "modelfs/base/scope.h"

#include <fcntl.h>

static void free_step(void *pointer)
{
    MfsStep *step = pointer;
    mfs_file_unref(step->reader);
    mfs_file_unref(step->writer);
    mfs_file_unref(step->old);
    g_free(step->staged_name);
    g_free(step->name);
    g_free(step);
}

MfsCommit *mfs_commit_new(MfsFolder *folder, const char *anchor, GError **error)
{
    if (!mfs_lock(folder, MFS_LOCK_TO_COMMIT, error))
        return NULL;
    MfsCommit *commit = g_new0(MfsCommit, 1);
    commit->folder = mfs_folder_ref(folder);
    commit->anchor = g_strdup(anchor);
    commit->steps = g_ptr_array_new_with_free_func(free_step);
    commit->scratch_files = g_ptr_array_new_with_free_func((GDestroyNotify)mfs_file_unref);
    return commit;
}

MfsCommit *mfs_commit_begin(MfsFolder *folder, const char *anchor, GError **error)
{
    g_autoptr(MfsCommit) commit = mfs_commit_new(folder, anchor, error);
    if (!commit || !mfs_commit_check_complete(folder, anchor, error) ||
        !mfs_folder_check_unchanged(folder, error))
        return NULL;
    mfs_commit_sweep(commit);
    return g_steal_pointer(&commit);
}

MfsStep *mfs_commit_add_step(MfsCommit *commit, MfsStepKind kind, const char *name, MfsFile *old)
{
    MfsStep *step = g_new0(MfsStep, 1);
    *step = (MfsStep){.kind = kind, .name = g_strdup(name), .old = old ? mfs_file_ref(old) : NULL};
    g_ptr_array_add(commit->steps, step);
    return step;
}

static MfsFile *open_at(const MfsFolder *folder, int parent, const char *leaf, int flags,
                        const char *name, GError **error)
{
    int fd = openat(parent, leaf, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    if (fd < 0) {
        mfs_error_set_errno(error, errno, "cannot stage %s", name);
        return NULL;
    }
    return mfs_file_watch(mfs_file_adopt(fd, name, error), folder->io_errors);
}

MfsFile *mfs_commit_create_file(const MfsCommit *commit, const char *our_name,
                                const char *name_in_messages, GError **error)
{
    return open_at(commit->folder, commit->folder->fd, our_name, O_RDWR | O_CREAT | O_EXCL,
                   name_in_messages, error);
}

MfsFile *mfs_commit_open_file(const MfsFolder *folder, const char *our_name,
                              const char *name_in_messages, GError **error)
{
    return open_at(folder, folder->fd, our_name, O_RDONLY, name_in_messages, error);
}

static bool check_same_file(MfsFile *a, MfsFile *b, GError **error)
{
    struct stat a_state = mfs_file_stat(a);
    struct stat b_state = mfs_file_stat(b);
    return mfs_stat_same_file(&a_state, &b_state) ||
           mfs_fail(error, MFS_ERROR_STALE, "%s was replaced by another program", mfs_file_name(a));
}

/* The note numbers the files that it switches, and so do their staged names. */
static char *next_staged_name(const MfsCommit *commit, MfsStepKind kind)
{
    size_t switched = 0;
    for (guint i = 0; i < commit->steps->len; i++) {
        const MfsStep *step = commit->steps->pdata[i];
        switched += step->kind == MFS_STEP_REPLACE;
    }
    if (kind == MFS_STEP_REPLACE)
        return mfs_intent_staged_name(commit->anchor, switched);
    g_autofree char *prefix = mfs_intent_prefix(commit->anchor);
    return g_strdup_printf("%snew%u", prefix, commit->steps->len);
}

MfsFile *mfs_commit_replace(MfsCommit *commit, const char *name, GError **error)
{
    MfsFile *old = NULL;
    if (mfs_folder_has(commit->folder, name)) {
        old = mfs_folder_open(commit->folder, name, error);
        if (!old)
            return NULL;
    }
    MfsStepKind kind = old ? MFS_STEP_REPLACE : MFS_STEP_CREATE;
    char *staged_name = next_staged_name(commit, kind);
    MfsStep *step = mfs_commit_add_step(commit, kind, name, old);
    step->staged_name = staged_name;
    step->writer = mfs_commit_create_file(commit, staged_name, name, error);
    if (step->writer)
        step->reader = mfs_commit_open_file(commit->folder, staged_name, name, error);
    if (!step->reader || !check_same_file(step->reader, step->writer, error))
        return NULL;
    mfs_file_unsettle(step->reader);
    return step->writer;
}

bool mfs_commit_write(MfsCommit *commit, const char *name, const void *bytes, size_t size,
                      GError **error)
{
    MfsFile *file = mfs_commit_replace(commit, name, error);
    return file && mfs_file_write(file, 0, bytes, size, error);
}

static MfsFile *replace_by_copy(MfsCommit *commit, const char *name, GError **error)
{
    MfsFile *old = mfs_folder_open(commit->folder, name, error);
    MfsFile *file = old ? mfs_commit_replace(commit, name, error) : NULL;
    return file && mfs_file_copy(file, 0, old, 0, mfs_file_size(old), error) ? file : NULL;
}

MfsFile *mfs_commit_extend(MfsCommit *commit, const char *name, GError **error)
{
    MfsFile *old = mfs_folder_open(commit->folder, name, error);
    if (!old || !mfs_file_check_unchanged(old, error))
        return NULL;
    struct stat now;
    if (fstat(mfs_file_fd(old), &now) != 0 || now.st_nlink != 1)
        return replace_by_copy(commit, name, error);

    const char *leaf;
    MFS_AUTO_FD parent = mfs_folder_open_parent(commit->folder, name, &leaf, error);
    g_autoptr(MfsFile) writer =
        parent < 0 ? NULL : open_at(commit->folder, parent, leaf, O_RDWR, name, error);
    if (!writer || !check_same_file(writer, old, error))
        return NULL;
    MfsStep *step = mfs_commit_add_step(commit, MFS_STEP_EXTEND, name, old);
    step->writer = g_steal_pointer(&writer);
    step->reader = mfs_file_ref(old);
    mfs_file_unsettle(old);
    return step->writer;
}

bool mfs_commit_remove(MfsCommit *commit, const char *name, GError **error)
{
    MfsFile *old = mfs_folder_open(commit->folder, name, error);
    return old && mfs_commit_add_step(commit, MFS_STEP_REMOVE, name, old);
}

MfsFile *mfs_commit_scratch(MfsCommit *commit, GError **error)
{
    MfsFile *file = mfs_folder_new_scratch(commit->folder, error);
    if (file)
        g_ptr_array_add(commit->scratch_files, file);
    return file;
}

MfsFolder *mfs_commit_preview(MfsCommit *commit, GError **error)
{
    if (!commit->preview)
        commit->preview = mfs_folder_new_preview(commit->folder, error);
    for (guint i = 0; commit->preview && i < commit->steps->len; i++) {
        const MfsStep *step = commit->steps->pdata[i];
        mfs_folder_overlay(commit->preview, step->name, step->reader);
        /* The disk can be writing the files while they are verified. */
        if (step->writer)
            sync_file_range(mfs_file_fd(step->writer), 0, 0, SYNC_FILE_RANGE_WRITE);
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
    if (mfs_file_size(step->writer) > (uint64_t)before.st_size &&
        mfs_file_truncate(step->writer, (uint64_t)before.st_size, NULL))
        futimens(mfs_file_fd(step->writer), (struct timespec[]){before.st_atim, before.st_mtim});
}

static void undo(const MfsCommit *commit)
{
    /* The note goes first: while it stands, a staged file that is gone looks switched. */
    g_autofree char *note = mfs_intent_note_name(commit->anchor);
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

void mfs_commit_free(MfsCommit *commit)
{
    if (!commit)
        return;
    if (!commit->took_effect && !commit->resumed)
        undo(commit);
    for (guint i = 0; i < commit->steps->len; i++) {
        const MfsStep *step = commit->steps->pdata[i];
        if (step->reader)
            mfs_file_settle(step->reader);
    }
    if (commit->preview)
        mfs_folder_clear_overlay(commit->preview);
    g_ptr_array_unref(commit->scratch_files);
    g_ptr_array_unref(commit->steps);
    mfs_unlock(commit->folder);
    mfs_folder_unref(commit->preview);
    mfs_folder_unref(commit->folder);
    g_free(commit->anchor);
    g_free(commit);
}
