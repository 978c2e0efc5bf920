#include "leftovers.h"

#include "../files/directory.h"
#include "../files/file_private.h"
#include "../files/folder_private.h"
#include "digest.h"
#include "modelfs/base/commit.h"
#include "modelfs/base/escape.h"
#include "modelfs/base/lock.h"
#include "modelfs/base/overlay.h"
#include "modelfs/base/scope.h"

#include <fcntl.h>

enum { MAX_NOTE_BYTES = 16 << 20 };

/* Only the system's failures are recorded: any other means that the file is not what we seek. */
static void latch_failure(const MfsFolder *folder, const char *name, const GError *error)
{
    if (error && error->domain == MFS_SYSTEM_ERROR) {
        errno = error->code;
        mfs_io_error_latch_note(folder->io_errors, name);
    }
}

static MfsFile *open_if_there(const MfsFolder *folder, const char *name)
{
    g_autoptr(GError) error = NULL;
    MfsFile *file = mfs_folder_open_exactly(folder, name, O_RDONLY, name, &error);
    latch_failure(folder, name, error);
    return file;
}

static bool has_digest(const MfsFolder *folder, const char *name, uint64_t wanted)
{
    g_autoptr(MfsFile) file = open_if_there(folder, name);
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

void mfs_left_patch_clear(MfsLeftPatch *found)
{
    mfs_patch_free(found->patch);
    mfs_file_unref(found->file);
}

static MfsPatch *load_patch(const MfsFolder *folder, const char *name, const MfsPatchFacts *facts)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(MfsFile) file = open_if_there(folder, name);
    g_autoptr(GBytes) content =
        file ? mfs_file_load(file, 0, mfs_file_size_up_to(file, MFS_PATCH_MAX_BYTES), &error)
             : NULL;
    latch_failure(folder, name, error);
    bool is_intact = content && mfs_patch_digest_content(content) == facts->content_digest;
    return is_intact ? mfs_patch_new(facts, content, NULL) : NULL;
}

MfsStepStatus mfs_leftovers_find_patch(const MfsFolder *folder, const char *anchor,
                                       const MfsNote *note, guint index, MfsLeftPatch *found)
{
    const MfsNoteStep *step = mfs_note_step(note, index);
    g_autofree char *staged = mfs_note_staged_name(anchor, index);
    *found = (MfsLeftPatch){open_if_there(folder, step->name),
                            load_patch(folder, staged, &step->patch),
                            {MFS_PATCH_MISMATCHED}};
    if (!found->patch)
        return MFS_STEP_STAGED_LOST;
    g_autoptr(GError) error = NULL;
    bool is_known =
        found->file && mfs_patch_find_progress(found->patch, found->file, &found->progress, &error);
    latch_failure(folder, step->name, error);
    if (!is_known || found->progress.stage == MFS_PATCH_MISMATCHED)
        return MFS_STEP_CHANGED;
    return found->progress.stage == MFS_PATCH_COMPLETE ? MFS_STEP_DONE : MFS_STEP_PENDING;
}

MfsStepStatus mfs_leftovers_step_status(const MfsFolder *folder, const char *anchor,
                                        const MfsNote *note, guint index)
{
    const MfsNoteStep *step = mfs_note_step(note, index);
    g_auto(MfsLeftPatch) found = {0};
    if (step->action == MFS_NOTE_PATCH)
        return mfs_leftovers_find_patch(folder, anchor, note, index, &found);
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

static bool has_patches(const MfsNote *note)
{
    for (guint i = 0; i < note->steps->len; i++)
        if (mfs_note_step(note, i)->action == MFS_NOTE_PATCH)
            return true;
    return false;
}

/* Where the file or its patch has changed since, only the signature can tell. */
static bool is_spoiled(const MfsLeftPatch *found, const MfsPatchFacts *facts)
{
    if (found->progress.stage != MFS_PATCH_MISMATCHED)
        return found->progress.stage == MFS_PATCH_SPOILED;
    return found->file && mfs_patch_has_spoiled(facts, found->file);
}

/* No crash mixes old files with new ones here, but putting back a spoiled file's backup can. */
static bool is_half_patched(const MfsFolder *folder, const char *anchor, const MfsNote *note)
{
    bool has_done = false;
    bool has_pending = false;
    for (guint i = 0; i < note->steps->len; i++) {
        const MfsNoteStep *step = mfs_note_step(note, i);
        g_auto(MfsLeftPatch) found = {.progress = {MFS_PATCH_MISMATCHED}};
        MfsStepStatus status = step->action == MFS_NOTE_PATCH
                                   ? mfs_leftovers_find_patch(folder, anchor, note, i, &found)
                                   : mfs_leftovers_step_status(folder, anchor, note, i);
        if (is_spoiled(&found, &step->patch))
            return true;
        has_done |= status == MFS_STEP_DONE;
        has_pending |= status == MFS_STEP_PENDING;
    }
    return has_done && has_pending;
}

static bool is_half_done(const MfsFolder *folder, const char *anchor, const MfsNote *note)
{
    if (has_patches(note))
        return is_half_patched(folder, anchor, note);
    /* Files are switched in order, so the first and the last tell. */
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
                    "a commit was interrupted, so %s; complete it with: modelfs check --fix %s",
                    has_patches(note) ? "the model is half patched and does not load, though no "
                                        "tensor is harmed"
                                      : "some files are old and some new",
                    word);
}

bool mfs_commit_has_spoiled(MfsFolder *folder, const char *anchor)
{
    g_autofree char *name = mfs_note_name(anchor);
    g_autoptr(GError) error = NULL;
    g_autoptr(MfsNote) note =
        may_exist(folder, name) ? read_any_note(folder, anchor, &error) : NULL;
    for (guint i = 0; note && !error && i < note->steps->len; i++) {
        const MfsNoteStep *step = mfs_note_step(note, i);
        /* Asked of the folder, so that the preview of a repair has no spoiled file. */
        g_autoptr(MfsFile) file =
            step->action == MFS_NOTE_PATCH ? mfs_folder_peek(folder, step->name, &error) : NULL;
        if (file && mfs_patch_has_spoiled(&step->patch, file) && !mfs_file_is_overlay(file))
            return is_half_patched(folder, anchor, note);
    }
    latch_failure(folder, anchor, error);
    return false;
}

bool mfs_leftovers_sync_step(const MfsFolder *folder, const MfsNoteStep *step, GError **error)
{
    if (step->action == MFS_NOTE_PATCH) {
        g_autoptr(MfsFile) file =
            mfs_folder_open_exactly(folder, step->name, O_RDONLY, step->name, error);
        if (!file || !mfs_file_sync(file, error))
            return false;
    }
    return mfs_folder_sync_parent(folder, step->name, error);
}

bool mfs_leftovers_sync(const MfsFolder *folder, const char *anchor)
{
    g_autoptr(MfsNote) note = read_any_note(folder, anchor, NULL);
    for (guint i = 0; note && i < note->steps->len; i++) {
        const MfsNoteStep *step = mfs_note_step(note, i);
        g_autoptr(GError) error = NULL;
        bool may_be_last = step->action == MFS_NOTE_PATCH || i + 1 == note->steps->len;
        if (may_be_last && !mfs_leftovers_sync_step(folder, step, &error) &&
            error->domain != MFS_ERROR && !mfs_errno_is_answer(error->code))
            return false;
    }
    return true;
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
