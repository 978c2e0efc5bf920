/* Making a commit of the steps that a killed one has left undone. */
#include "commit_private.h"

#include "../files/folder_private.h"
#include "leftovers.h"

#include <fcntl.h>
#include <string.h>

/* In a shared folder such as /tmp, anyone can leave a note beside another's model. */
static bool check_owner(const MfsCommit *commit, GError **error)
{
    g_autofree char *note_name = mfs_note_name(commit->anchor);
    struct stat note;
    struct stat anchor;
    bool same = mfs_folder_stat(commit->folder, note_name, &note, AT_SYMLINK_NOFOLLOW) &&
                mfs_folder_stat(commit->folder, commit->anchor, &anchor, 0) &&
                note.st_uid == anchor.st_uid;
    return same || mfs_refuse(error, "the note of intent belongs to another user than the model");
}

/* Removing the staged files of a model that is part old and part new would break it for good. */
static char *remedy_for(const MfsCommit *commit, const MfsNote *note, const char *name)
{
    g_autofree char *prefix = mfs_note_prefix(commit->anchor);
    if (mfs_leftovers_step_status(commit->folder, commit->anchor, note, 0) == MFS_STEP_DONE)
        return g_strdup_printf("put %s back as it was and try again, and keep %s*, which hold the "
                               "rest of the model",
                               name, prefix);
    return g_strdup_printf("%s, and remove %s/%s* only if every file of the model has been saved "
                           "anew",
                           note->version == 1
                               ? "this note knows files by their times, so complete it in the "
                                 "original folder or in a copy made with cp -a"
                               : "put the file back as it was and try again",
                           commit->folder->path, prefix);
}

static bool refuse_step(const MfsCommit *commit, const MfsNote *note, guint index,
                        MfsStepStatus status, GError **error)
{
    g_autofree char *staged = mfs_note_staged_name(commit->anchor, index);
    const char *name = status == MFS_STEP_CHANGED ? mfs_note_step(note, index)->name : staged;
    g_autofree char *remedy = remedy_for(commit, note, name);
    return mfs_refuse(error,
                      "%s has changed since a commit was interrupted, so that commit cannot be "
                      "completed; %s",
                      name, remedy);
}

static bool has_suffix_of_a_member(const MfsFolder *folder, const char *name)
{
    const char *suffix = strrchr(name, '.');
    for (guint i = 0; suffix && i < folder->files->len; i++)
        if (g_str_has_suffix(mfs_file_name(folder->files->pdata[i]), suffix))
            return true;
    return false;
}

/*
 * A note may have come with a download, so it can replace only what proves to be the model. No
 * model names a file that is to be removed. That must be the very inode that the commit saw or,
 * in a copy of the folder, have the content that it saw and be named like the model's files.
 */
static bool is_of_model(const MfsCommit *commit, const MfsStep *step)
{
    if (!commit->preview)
        return false;
    if (step->kind != MFS_STEP_REMOVE)
        return mfs_folder_is_member(commit->preview, step->name);
    return !step->is_copy || has_suffix_of_a_member(commit->preview, step->name);
}

bool mfs_commit_vet_resumed_steps(MfsCommit *commit, GError **error)
{
    for (guint i = commit->steps->len; i-- > 0;) {
        const MfsStep *step = commit->steps->pdata[i];
        if (is_of_model(commit, step))
            continue;
        if (step->kind != MFS_STEP_REMOVE)
            return mfs_refuse(error, "the note of intent names %s, which is not part of the model",
                              step->name);
        g_ptr_array_remove_index(commit->steps, i);
    }
    return true;
}

static bool add_pending_step(MfsCommit *commit, const MfsNote *note, guint index, GError **error)
{
    const MfsNoteStep *line = mfs_note_step(note, index);
    g_autoptr(MfsFile) old =
        mfs_folder_open_exactly(commit->folder, line->name, O_RDONLY, line->name, error);
    if (!old)
        return false;
    if (line->action == MFS_NOTE_REMOVE) {
        bool is_copy = mfs_file_stat(old).st_ino != line->inode;
        if (!is_copy || note->version > 1)
            mfs_commit_add_step(commit, MFS_STEP_REMOVE, line->name, old)->is_copy = is_copy;
        return true;
    }
    MfsStep *step = mfs_commit_add_step(commit, MFS_STEP_REPLACE, line->name, old);
    step->staged_name = mfs_note_staged_name(commit->anchor, index);
    step->reader =
        mfs_folder_open_exactly(commit->folder, step->staged_name, O_RDONLY, line->name, error);
    return step->reader != NULL;
}

static bool add_pending_patch(MfsCommit *commit, MfsLeftPatch *found, GError **error)
{
    MfsStep *step =
        mfs_commit_add_step(commit, MFS_STEP_PATCH, mfs_file_name(found->file), found->file);
    step->patch = g_steal_pointer(&found->patch);
    step->progress = found->progress;
    return mfs_commit_settle_resumed(commit, step, error);
}

static bool resume_step(MfsCommit *commit, const MfsNote *note, guint index, GError **error)
{
    const MfsNoteStep *line = mfs_note_step(note, index);
    g_auto(MfsLeftPatch) found = {0};
    MfsStepStatus status =
        line->action == MFS_NOTE_PATCH
            ? mfs_leftovers_find_patch(commit->folder, commit->anchor, note, index, &found)
            : mfs_leftovers_step_status(commit->folder, commit->anchor, note, index);
    if (status == MFS_STEP_PENDING)
        return found.patch ? add_pending_patch(commit, &found, error)
                           : add_pending_step(commit, note, index, error);
    if (status == MFS_STEP_DONE)
        return mfs_leftovers_sync_step(commit->folder, line, error);
    return refuse_step(commit, note, index, status, error);
}

MfsCommit *mfs_commit_resume(MfsFolder *folder, const char *anchor, GError **error)
{
    g_autoptr(MfsCommit) commit = mfs_commit_new(folder, anchor, error);
    g_autoptr(MfsNote) note = commit ? mfs_leftovers_read_note(folder, anchor, error) : NULL;
    if (!note)
        return NULL;
    commit->resumed = true;
    commit->has_note = true;
    bool resumed = note->steps->len == 0 || check_owner(commit, error);
    for (guint i = 0; resumed && i < note->steps->len; i++)
        resumed = resume_step(commit, note, i, error);
    return mfs_folder_take_io_error(folder, error) && resumed ? g_steal_pointer(&commit) : NULL;
}
