/* Finding out how far a killed commit came, and picking it up from there. */
#include "commit_private.h"

#include "../files/file_private.h"
#include "../files/folder_private.h"
#include "intent.h"
#include "modelfs/base/escape.h"
#include "modelfs/base/scope.h"

#include <dirent.h>
#include <fcntl.h>

enum { MAX_NOTE_BYTES = 16 << 20 };

typedef enum {
    STEP_PENDING, /* the old file is there, and so is the staged one */
    STEP_DONE,
    STEP_OVERTAKEN, /* the file is neither old nor new, or what was staged for it is gone */
} Standing;

/* An `inode` of 0 stands for any. */
static bool has_state(const MfsFolder *folder, const char *name, MfsFileState wanted,
                      uint64_t inode)
{
    const char *leaf;
    MFS_AUTO_FD parent = mfs_folder_open_parent(folder, name, &leaf, NULL);
    struct stat state;
    return parent >= 0 && mfs_folder_stat(folder, name, &state, AT_SYMLINK_NOFOLLOW) &&
           S_ISREG(state.st_mode) && mfs_file_state_equal(mfs_file_state_of(&state), wanted) &&
           (inode == 0 || inode == state.st_ino);
}

static bool exists(const MfsFolder *folder, const char *our_name)
{
    struct stat state;
    return mfs_folder_stat(folder, our_name, &state, AT_SYMLINK_NOFOLLOW) || errno != ENOENT;
}

static Standing standing_of(const MfsFolder *folder, const char *anchor, const GArray *note,
                            guint index)
{
    const MfsIntentStep *step = &g_array_index(note, MfsIntentStep, index);
    if (step->removes)
        return has_state(folder, step->name, step->old_state, MAX(step->inode, 1)) ? STEP_PENDING
                                                                                   : STEP_DONE;
    bool is_old = has_state(folder, step->name, step->old_state, 0);
    g_autofree char *staged = mfs_intent_staged_name(anchor, index);
    if (exists(folder, staged))
        return is_old && has_state(folder, staged, step->new_state, 0) ? STEP_PENDING
                                                                       : STEP_OVERTAKEN;
    return has_state(folder, step->name, step->new_state, 0) ? STEP_DONE : STEP_OVERTAKEN;
}

static bool is_unswitched(const MfsFolder *folder, const char *anchor, const GArray *note,
                          guint index)
{
    const MfsIntentStep *step = &g_array_index(note, MfsIntentStep, index);
    g_autofree char *staged = mfs_intent_staged_name(anchor, index);
    return exists(folder, staged) || (has_state(folder, step->name, step->old_state, 0) &&
                                      standing_of(folder, anchor, note, index) != STEP_DONE);
}

/* Files are switched in order, so the first and the last tell. */
static bool is_half_done(const MfsFolder *folder, const char *anchor, const GArray *note)
{
    return note->len > 0 && !is_unswitched(folder, anchor, note, 0) &&
           is_unswitched(folder, anchor, note, note->len - 1);
}

static GArray *read_note(const MfsFolder *folder, const char *anchor, GError **error)
{
    g_autofree char *name = mfs_intent_note_name(anchor);
    if (!exists(folder, name))
        return mfs_intent_new();
    g_autoptr(MfsFile) file = mfs_commit_open_file(folder, name, name, error);
    g_autoptr(GBytes) text =
        file ? mfs_file_load(file, 0, mfs_file_size_up_to(file, MAX_NOTE_BYTES), error) : NULL;
    GArray *note =
        text ? mfs_intent_parse(g_bytes_get_data(text, NULL), g_bytes_get_size(text), error) : NULL;
    if (!note)
        g_prefix_error(error, "cannot read the note of an interrupted commit, %s: ", name);
    return note;
}

/* The steps of a commit that is half done. None if it never began to switch, or got to the end. */
static GArray *read_open_note(MfsFolder *folder, const char *anchor, GError **error)
{
    mfs_folder_take_io_error(folder, NULL); /* whoever met an earlier failure has been told */
    g_autoptr(GArray) note = read_note(folder, anchor, error);
    if (note && !is_half_done(folder, anchor, note))
        g_array_set_size(note, 0);
    return mfs_folder_take_io_error(folder, error) ? g_steal_pointer(&note) : NULL;
}

bool mfs_commit_check_complete(MfsFolder *folder, const char *anchor, GError **error)
{
    g_autoptr(GArray) note = read_open_note(folder, anchor, error);
    if (!note || note->len == 0)
        return note != NULL;
    g_autofree char *path = g_build_filename(folder->path, anchor, NULL);
    g_autofree char *word = mfs_shell_word(path);
    return mfs_fail(error, MFS_ERROR_INTERRUPTED,
                    "a commit was interrupted, so some files are old and some new; "
                    "complete it with: modelfs check --fix %s",
                    word);
}

/* In a shared folder such as /tmp, anyone can leave a note beside another's model. */
static bool has_models_owner(const MfsCommit *commit)
{
    g_autofree char *note_name = mfs_intent_note_name(commit->anchor);
    struct stat note;
    struct stat anchor;
    return mfs_folder_stat(commit->folder, note_name, &note, AT_SYMLINK_NOFOLLOW) &&
           mfs_folder_stat(commit->folder, commit->anchor, &anchor, 0) &&
           note.st_uid == anchor.st_uid;
}

static bool resume_step(MfsCommit *commit, const GArray *note, guint index, GError **error)
{
    const MfsIntentStep *line = &g_array_index(note, MfsIntentStep, index);
    Standing standing = standing_of(commit->folder, commit->anchor, note, index);
    if (standing == STEP_OVERTAKEN) {
        g_autofree char *prefix = mfs_intent_prefix(commit->anchor);
        return mfs_refuse(error,
                          "%s has changed since a commit was interrupted, so that commit cannot "
                          "be completed; if the model has been saved anew, remove %s/%s*",
                          line->name, commit->folder->path, prefix);
    }
    if (!has_models_owner(commit))
        return mfs_refuse(error, "the note of intent belongs to another user than the model");
    if (standing == STEP_DONE) /* but the kill may have come before its sync */
        return mfs_folder_sync_parent(commit->folder, line->name, error);
    MfsStep *step = mfs_commit_add_step(commit, line->removes ? MFS_STEP_REMOVE : MFS_STEP_REPLACE,
                                        line->name, NULL);
    if (line->removes)
        return true;
    step->staged_name = mfs_intent_staged_name(commit->anchor, index);
    step->reader = mfs_commit_open_file(commit->folder, step->staged_name, line->name, error);
    return step->reader != NULL;
}

MfsCommit *mfs_commit_resume(MfsFolder *folder, const char *anchor, GError **error)
{
    g_autoptr(MfsCommit) commit = mfs_commit_new(folder, anchor, error);
    g_autoptr(GArray) note = commit ? read_open_note(folder, anchor, error) : NULL;
    if (!note)
        return NULL;
    commit->resumed = true;
    commit->has_note = true;
    bool resumed = true;
    for (guint i = 0; resumed && i < note->len; i++)
        resumed = resume_step(commit, note, i, error);
    return mfs_folder_take_io_error(folder, error) && resumed ? g_steal_pointer(&commit) : NULL;
}

/* A commit that was killed after its last switch may not have synced it. */
static bool sync_last_switch(const MfsCommit *commit)
{
    g_autoptr(GArray) note = read_note(commit->folder, commit->anchor, NULL);
    g_autoptr(GError) error = NULL;
    if (!note || note->len == 0)
        return true;
    const char *name = g_array_index(note, MfsIntentStep, note->len - 1).name;
    return mfs_folder_sync_parent(commit->folder, name, &error) || error->domain == MFS_ERROR ||
           mfs_errno_is_answer(error->code);
}

void mfs_commit_sweep(const MfsCommit *commit)
{
    if (commit->steps->len == 0 && !sync_last_switch(commit))
        return;
    /* The note goes first: while it stands, a staged file that is gone looks switched. */
    g_autofree char *note = mfs_intent_note_name(commit->anchor);
    if (unlinkat(commit->folder->fd, note, 0) != 0 && errno != ENOENT)
        return;
    MFS_AUTO_FD fd = openat(commit->folder->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *dir = fd < 0 ? NULL : fdopendir(fd);
    if (!dir)
        return;
    mfs_steal_fd(&fd);
    g_autofree char *prefix = mfs_intent_prefix(commit->anchor);
    for (const struct dirent *item; (item = readdir(dir));)
        if (g_str_has_prefix(item->d_name, prefix))
            unlinkat(commit->folder->fd, item->d_name, 0);
    closedir(dir);
}
