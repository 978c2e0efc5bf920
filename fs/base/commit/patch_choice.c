/* Whether a revised file is patched, copied or refused. */
#include "commit_private.h"

#include "../files/file_gap.h"
#include "../files/file_private.h"
#include "../files/folder_private.h"
#include "../files/lock_private.h"
#include "modelfs/base/progress.h"
#include "patch_plan.h"

#include <unistd.h>

static bool probe_lease(const MfsCommit *commit, MfsStep *step, MfsLeaseOutlook *outlook,
                        GError **error)
{
    /* Another modelfs may have closed its descriptor for the moment. */
    bool is_sole_user;
    if (!mfs_lease_probe(step->old, outlook, error) ||
        !mfs_lock_if_sole_user(commit->folder, &is_sole_user, error))
        return false;
    if (*outlook == MFS_LEASE_POSSIBLE && !is_sole_user)
        *outlook = MFS_LEASE_IN_USE;
    return true;
}

/* A repair is never refused, since it is the only way back to a model that loads. */
static bool consider_lease(const MfsCommit *commit, MfsStep *step, GError **error)
{
    static const char *const reasons[] = {
        [MFS_LEASE_IN_USE] = "another process has it open or mapped",
        [MFS_LEASE_LINKED] = "it has another hard link",
        [MFS_LEASE_FORBIDDEN] = "only a lease shows who has it open, and none is granted to you",
    };
    MfsLeaseOutlook outlook;
    if (!probe_lease(commit, step, &outlook, error))
        return false;
    if (outlook != MFS_LEASE_POSSIBLE && outlook != MFS_LEASE_FORBIDDEN && !commit->resumed)
        return mfs_lease_refuse(step->old, outlook, error);
    step->why_copied = reasons[outlook];
    return true;
}

static bool consider_gap(const MfsCommit *commit, MfsStep *step, GError **error)
{
    const MfsPatchFacts *facts = &step->patch->facts;
    uint64_t gap_at = step->progress.gap_at;
    if (facts->gap_size == 0 || gap_at == facts->gap_offset)
        return true;
    if (gap_at != MFS_NO_GAP) {
        step->why_copied = "the disk was cut off while it made room in the file";
        return true;
    }
    bool is_possible;
    if (!mfs_file_probe_gap(commit->folder, step->old, facts->gap_offset, facts->gap_size,
                            &is_possible, error))
        return false;
    if (!is_possible)
        step->why_copied = "its metadata has grown, and this disk cannot make room inside a file";
    return true;
}

static bool consider_file(const MfsCommit *commit, MfsStep *step, GError **error)
{
    return (step->why_copied || consider_gap(commit, step, error)) &&
           (step->why_copied || consider_lease(commit, step, error));
}

/* Makes a step that replaces the file, with the content of `overlay`. */
static bool copy_instead(MfsCommit *commit, MfsStep *step, MfsStepKind kind, MfsFile *overlay,
                         GError **error)
{
    mfs_task_note("%s is saved by copy, because %s", step->name, step->why_copied);
    /* Readers need not wait for the copy. A patch of another file keeps them out again later. */
    mfs_lock_let_readers_in(commit->folder);
    step->kind = kind;
    return mfs_commit_create_staged(commit, step, error) &&
           mfs_overlay_copy_out(step->writer, overlay, step->old, error);
}

static bool settle_revision(MfsCommit *commit, MfsStep *step, const GArray *tensors, GError **error)
{
    g_autoptr(MfsFile) overlay = g_steal_pointer(&step->writer);
    if ((!step->why_copied && !mfs_patch_plan(step->old, overlay, step->find_signature, tensors,
                                              &step->patch, &step->why_copied, error)) ||
        !consider_file(commit, step, error))
        return false;
    if (step->why_copied)
        return copy_instead(commit, step, MFS_STEP_REPLACE, overlay, error);
    /* Made afresh from the patch, so that it is the patch that gets verified. */
    step->reader = mfs_patch_preview(step->patch, step->old, MFS_NO_GAP, error);
    return step->reader != NULL;
}

bool mfs_commit_settle(MfsCommit *commit, const GArray *tensors, GError **error)
{
    for (guint i = 0; i < commit->steps->len; i++) {
        MfsStep *step = commit->steps->pdata[i];
        if (step->kind == MFS_STEP_PATCH && !settle_revision(commit, step, tensors, error))
            return false;
    }
    if (commit->in_place && !commit->has_revisions && commit->replacements > 0)
        mfs_task_note("the edit is saved by copy, because modelfs patches no file of the kind "
                      "that it changes");
    return true;
}

bool mfs_commit_settle_resumed(MfsCommit *commit, MfsStep *step, GError **error)
{
    g_autoptr(MfsFile) preview =
        mfs_patch_preview(step->patch, step->old, step->progress.gap_at, error);
    step->why_copied = mfs_commit_why_unpatchable(commit);
    if (!preview || !consider_file(commit, step, error))
        return false;
    if (!step->why_copied) {
        step->reader = g_steal_pointer(&preview);
        return true;
    }
    step->staged_name = mfs_commit_new_spare_name(commit);
    unlinkat(commit->folder->fd, step->staged_name, 0); /* from a repair that was killed */
    bool is_spoiled = step->progress.stage == MFS_PATCH_SPOILED;
    return copy_instead(commit, step, is_spoiled ? MFS_STEP_REBUILD : MFS_STEP_REPLACE, preview,
                        error);
}
