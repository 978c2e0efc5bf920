#include "modelfs/model/edits.h"

#include <criterion/criterion.h>

static const MfsEntry a = {.name = "a"};
static const MfsEntry b = {.name = "b"};

Test(edits, a_rename_and_its_reverse_leave_nothing_to_commit)
{
    g_autoptr(MfsEdits) edits = mfs_edits_new();
    mfs_edits_set(edits, (MfsEntryEdit){&a, "x"});
    cr_assert_str_eq(mfs_edits_name(edits, &a), "x");
    cr_assert_not(mfs_edits_is_empty(edits));
    mfs_edits_set(edits, (MfsEntryEdit){&a, "a"});
    cr_assert(mfs_edits_is_empty(edits));
}

Test(edits, undo_goes_back_to_what_was_kept)
{
    g_autoptr(MfsEdits) edits = mfs_edits_new();
    mfs_edits_set(edits, (MfsEntryEdit){&a, "kept"});
    mfs_edits_keep(edits);
    mfs_edits_set(edits, (MfsEntryEdit){&a, "first"});
    mfs_edits_set(edits, (MfsEntryEdit){&b, .removed = true});
    mfs_edits_add(edits, &(MfsEntry){MFS_ENTRY_FOLDER, .name = "new"});
    mfs_edits_set(edits, (MfsEntryEdit){&a, "second"});
    mfs_edits_undo(edits);

    g_autoptr(GPtrArray) entry_edits = mfs_edits_list(edits);
    cr_assert_eq(entry_edits->len, 1);
    cr_assert_str_eq(((const MfsEntryEdit *)entry_edits->pdata[0])->name, "kept");
    cr_assert_not(mfs_edits_get(edits, &b).removed);
}

Test(edits, an_entry_added_and_removed_is_no_change)
{
    g_autoptr(MfsEdits) edits = mfs_edits_new();
    const MfsEntry *added = mfs_edits_add(edits, &(MfsEntry){MFS_ENTRY_FOLDER, .name = "new"});
    cr_assert_not(mfs_edits_is_empty(edits));
    mfs_edits_set(edits, (MfsEntryEdit){added, .removed = true});
    cr_assert(mfs_edits_is_empty(edits));
}
