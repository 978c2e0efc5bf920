#include "recognise.h"

#include "foreign.h"
#include "modelfs/base/head.h"

/* An archive must not pass for a model that is stored in it: an edit would destroy the rest. */
static bool yields_to_archive(const MfsClaim *claim, MfsFile *file, GBytes *head)
{
    if (claim->evidence == MFS_EVIDENCE_WEAK)
        return mfs_foreign_archive(file, head) != NULL;
    return claim->evidence == MFS_EVIDENCE_CONTENT && mfs_foreign_tar(head);
}

static bool fail_as_half_patched(MfsModel *model, GError **error)
{
    return mfs_commit_check_complete(model->folder, model->anchor, error) &&
           mfs_fail(error, MFS_ERROR_STALE, "it was being repaired; open the model again");
}

const MfsFormat mfs_format_half_patched = {
    .name = "half-patched", .suffixes = "", .open = fail_as_half_patched};

bool mfs_recognise(MfsFolder *folder, MfsFile *file, MfsRecognition *found, GError **error)
{
    *found = (MfsRecognition){0};
    if (mfs_commit_has_spoiled(folder, mfs_file_name(file))) {
        *found = (MfsRecognition){&mfs_format_half_patched,
                                  {MFS_CLAIM_MODEL, g_strdup(mfs_file_name(file))}};
        return true;
    }
    g_autoptr(GBytes) head = mfs_head_load(file, error);
    if (!head)
        return false;
    g_autoptr(GError) refusal = NULL;
    for (const MfsFormat *const *format = mfs_formats; *format; format++) {
        MfsClaim claim = {0};
        bool wins = (*format)->claim(folder, file, head, &claim, refusal ? NULL : &refusal) &&
                    claim.strength != MFS_CLAIM_NONE && !yields_to_archive(&claim, file, head) &&
                    (!found->format || claim.evidence > found->claim.evidence);
        g_free(wins ? found->claim.anchor : claim.anchor);
        if (wins)
            *found = (MfsRecognition){*format, claim};
    }
    if (refusal && (!found->format || found->claim.evidence == MFS_EVIDENCE_WEAK)) {
        g_free(found->claim.anchor);
        *found = (MfsRecognition){0};
        g_propagate_error(error, g_steal_pointer(&refusal));
        return false;
    }
    if (!found->format)
        found->foreign = mfs_foreign_describe(file, head);
    return true;
}
