#include "modelfs/model/edits.h"

#include <criterion/criterion.h>

static const MfsEntry a = {.name = "a"};
static const MfsEntry b = {.name = "b"};

Test(edits, a_rename_and_its_reverse_leave_nothing_to_commit)
{
    g_autoptr(MfsEdits) edits = mfs_edits_new();
    mfs_edits_set_fate(edits, (MfsFate){&a, "x"});
    cr_assert_str_eq(mfs_edits_name(edits, &a), "x");
    cr_assert_not(mfs_edits_is_empty(edits));
    mfs_edits_set_fate(edits, (MfsFate){&a, "a"});
    cr_assert(mfs_edits_is_empty(edits));
}

Test(edits, undo_goes_back_to_what_was_kept)
{
    g_autoptr(MfsEdits) edits = mfs_edits_new();
    mfs_edits_set_fate(edits, (MfsFate){&a, "kept"});
    mfs_edits_keep(edits);
    mfs_edits_set_fate(edits, (MfsFate){&a, "first"});
    mfs_edits_set_fate(edits, (MfsFate){&b, .removed = true});
    mfs_edits_add(edits, &(MfsEntry){MFS_ENTRY_FOLDER, .name = "new"});
    mfs_edits_set_fate(edits, (MfsFate){&a, "second"});
    mfs_edits_undo(edits);

    g_autoptr(GPtrArray) fates = mfs_edits_fates(edits);
    cr_assert_eq(fates->len, 1);
    cr_assert_str_eq(((const MfsFate *)fates->pdata[0])->name, "kept");
    cr_assert_not(mfs_edits_fate(edits, &b).removed);
}

Test(edits, an_entry_added_and_removed_is_no_change)
{
    g_autoptr(MfsEdits) edits = mfs_edits_new();
    const MfsEntry *added = mfs_edits_add(edits, &(MfsEntry){MFS_ENTRY_FOLDER, .name = "new"});
    cr_assert_not(mfs_edits_is_empty(edits));
    mfs_edits_set_fate(edits, (MfsFate){added, .removed = true});
    cr_assert(mfs_edits_is_empty(edits));
}
