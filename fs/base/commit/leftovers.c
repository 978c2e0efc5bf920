#include "leftovers.h"

#include "../files/directory.h"
#include "../files/folder_private.h"
#include "digest.h"
#include "modelfs/base/commit.h"
#include "modelfs/base/escape.h"
#include "modelfs/base/lock.h"
#include "modelfs/base/scope.h"

#include <fcntl.h>

enum { MAX_NOTE_BYTES = 16 << 20 };

static bool has_digest(const MfsFolder *folder, const char *name, uint64_t wanted)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(MfsFile) file = mfs_folder_open_exactly(folder, name, O_RDONLY, name, &error);
    if (!file && error->domain == MFS_SYSTEM_ERROR) {
        errno = error->code;
        mfs_io_error_latch_note(folder->io_errors, name);
    }
    uint64_t digest;
    return file && mfs_digest_file(file, &digest, NULL) && digest == wanted;
}

static bool has_state(const MfsFolder *folder, const MfsNote *note, const char *name,
                      MfsFileState wanted)
{
    const char *leaf;
    MFS_AUTO_FD parent = mfs_folder_open_parent(folder, name, &leaf, NULL);
    struct stat state;
    if (parent < 0 || !mfs_folder_stat(folder, name, &state, AT_SYMLINK_NOFOLLOW) ||
        !S_ISREG(state.st_mode) || (uint64_t)state.st_size != wanted.size)
        return false;
    if (note->version == 1)
        return state.st_mtim.tv_sec == wanted.seconds &&
               state.st_mtim.tv_nsec == wanted.nanoseconds;
    return has_digest(folder, name, wanted.digest);
}

static bool may_exist(const MfsFolder *folder, const char *our_name)
{
    struct stat state;
    return mfs_folder_stat(folder, our_name, &state, AT_SYMLINK_NOFOLLOW) || errno != ENOENT;
}

MfsStepStatus mfs_leftovers_step_status(const MfsFolder *folder, const char *anchor,
                                        const MfsNote *note, guint index)
{
    const MfsNoteStep *step = mfs_note_step(note, index);
    if (step->action == MFS_NOTE_REMOVE)
        return has_state(folder, note, step->name, step->old_state) ? MFS_STEP_PENDING
                                                                    : MFS_STEP_DONE;
    g_autofree char *staged = mfs_note_staged_name(anchor, index);
    bool is_staged = may_exist(folder, staged);
    if (!is_staged && has_state(folder, note, step->name, step->new_state))
        return MFS_STEP_DONE;
    /* A copy that was made while the commit ran can have a new file and its staged twin. */
    if (!has_state(folder, note, step->name, step->old_state))
        return is_staged && has_state(folder, note, step->name, step->new_state) ? MFS_STEP_DONE
                                                                                 : MFS_STEP_CHANGED;
    return is_staged && has_state(folder, note, staged, step->new_state) ? MFS_STEP_PENDING
                                                                         : MFS_STEP_STAGED_LOST;
}

static bool is_unswitched(const MfsFolder *folder, const char *anchor, const MfsNote *note,
                          guint index)
{
    g_autofree char *staged = mfs_note_staged_name(anchor, index);
    MfsStepStatus status = mfs_leftovers_step_status(folder, anchor, note, index);
    return status == MFS_STEP_CHANGED ? may_exist(folder, staged) : status != MFS_STEP_DONE;
}

/* Files are switched in order, so the first and the last tell. */
static bool is_half_done(const MfsFolder *folder, const char *anchor, const MfsNote *note)
{
    return note->steps->len > 0 && !is_unswitched(folder, anchor, note, 0) &&
           is_unswitched(folder, anchor, note, note->steps->len - 1);
}

static MfsNote *read_any_note(const MfsFolder *folder, const char *anchor, GError **error)
{
    g_autofree char *name = mfs_note_name(anchor);
    g_autoptr(GError) cause = NULL;
    g_autoptr(MfsFile) file = mfs_folder_open_exactly(folder, name, O_RDONLY, name, &cause);
    if (g_error_matches(cause, MFS_SYSTEM_ERROR, ENOENT))
        return mfs_note_new();
    g_autoptr(GBytes) text =
        file ? mfs_file_load(file, 0, mfs_file_size_up_to(file, MAX_NOTE_BYTES), &cause) : NULL;
    MfsNote *note =
        text ? mfs_note_parse(g_bytes_get_data(text, NULL), g_bytes_get_size(text), &cause) : NULL;
    if (!note)
        g_propagate_prefixed_error(error, g_steal_pointer(&cause),
                                   "cannot read the note of an interrupted commit, %s: ", name);
    return note;
}

/* A commit that is alive holds the lock for as long as its note stands. */
static MfsNote *read_half_done_note(MfsFolder *folder, const char *anchor, GError **error)
{
    bool locked = mfs_lock(folder, anchor, MFS_LOCK_TO_READ, error);
    MfsNote *note = locked ? read_any_note(folder, anchor, error) : NULL;
    if (note && !is_half_done(folder, anchor, note))
        g_array_set_size(note->steps, 0);
    mfs_unlock(folder, MFS_LOCK_TO_READ);
    return note;
}

MfsNote *mfs_leftovers_read_note(MfsFolder *folder, const char *anchor, GError **error)
{
    mfs_folder_take_io_error(folder, NULL); /* whoever met an earlier failure has been told */
    g_autofree char *name = mfs_note_name(anchor);
    g_autoptr(MfsNote) note =
        may_exist(folder, name) ? read_half_done_note(folder, anchor, error) : mfs_note_new();
    return mfs_folder_take_io_error(folder, error) ? g_steal_pointer(&note) : NULL;
}

bool mfs_commit_check_complete(MfsFolder *folder, const char *anchor, GError **error)
{
    g_autoptr(MfsNote) note = mfs_leftovers_read_note(folder, anchor, error);
    if (!note || note->steps->len == 0)
        return note != NULL;
    g_autofree char *path = g_build_filename(folder->path, anchor, NULL);
    g_autofree char *word = mfs_shell_word(path);
    return mfs_fail(error, MFS_ERROR_INTERRUPTED,
                    "a commit was interrupted, so some files are old and some new; "
                    "complete it with: modelfs check --fix %s",
                    word);
}

bool mfs_leftovers_sync(const MfsFolder *folder, const char *anchor)
{
    g_autoptr(MfsNote) note = read_any_note(folder, anchor, NULL);
    if (!note || note->steps->len == 0)
        return true;
    g_autoptr(GError) error = NULL;
    const char *name = mfs_note_step(note, note->steps->len - 1)->name;
    return mfs_folder_sync_parent(folder, name, &error) || error->domain == MFS_ERROR ||
           mfs_errno_is_answer(error->code);
}

void mfs_leftovers_remove(const MfsFolder *folder, const char *anchor)
{
    /* The note goes first: while it stands, a staged file that is gone looks switched. */
    g_autofree char *note = mfs_note_name(anchor);
    if (unlinkat(folder->fd, note, 0) != 0 && errno != ENOENT)
        return;
    g_autofree char *prefix = mfs_note_prefix(anchor);
    g_autoptr(GPtrArray) names = mfs_directory_read(folder->fd, ".", 0);
    for (guint i = 0; names && i < names->len; i++)
        if (g_str_has_prefix(names->pdata[i], prefix))
            unlinkat(folder->fd, names->pdata[i], 0);
}
