#include "storage/verify_staged.h"

#include <criterion/criterion.h>

/* Each word is a scalar tensor: NAME, or NAME=KEY. */
static MfsCatalogue *catalogue_of(const char *words)
{
    MfsCatalogue *catalogue = mfs_catalogue_new();
    g_auto(GStrv) tensors = g_strsplit(words, " ", -1);
    for (char **tensor = tensors; *tensor; tensor++) {
        g_auto(GStrv) parts = g_strsplit(*tensor, "=", 2);
        mfs_catalogue_add(catalogue, &(MfsEntry){.name = parts[0], .key = parts[1]}, NULL);
    }
    return catalogue;
}

static void assert_refused(MfsCatalogue *after, const char *message)
{
    g_autoptr(MfsCatalogue) before = catalogue_of("a b");
    g_autoptr(MfsEdits) edits = mfs_edits_new();
    g_autoptr(GError) error = NULL;
    mfs_edits_set(edits, (MfsEntryEdit){before->entries->pdata[0], "x"});
    cr_assert_null(mfs_verify_staged(before, edits, after, &error));
    cr_assert(g_error_matches(error, MFS_ERROR, MFS_ERROR_REFUSED));
    cr_assert_str_eq(error->message, message);
    mfs_catalogue_free(after);
}

Test(succession, refuses_a_model_that_is_not_what_was_asked_for)
{
    assert_refused(catalogue_of("y b"), "once saved, x would show as y; choose another name");
    assert_refused(catalogue_of("x"), "once saved, b would be gone");
    assert_refused(catalogue_of("x b b"), "once saved, b would appear");
    MfsCatalogue *retyped = catalogue_of("x b");
    ((MfsEntry *)retyped->entries->pdata[1])->tensor.dtype = MFS_DTYPE_INT8;
    assert_refused(retyped, "once saved, b would have another type or shape");
    MfsCatalogue *damaged = catalogue_of("x b");
    mfs_catalogue_add_finding(damaged, MFS_FINDING_MISSING, "a", "the index still lists it");
    assert_refused(damaged, "once saved, the model would be damaged: the index still lists it");
}

Test(succession, pairs_duplicates_by_key_and_then_in_order)
{
    g_autoptr(MfsCatalogue) before = catalogue_of("w=1 w=2 w=3");
    g_autoptr(MfsCatalogue) after = catalogue_of("w=3 w=8 w=9");
    g_autoptr(MfsEdits) edits = mfs_edits_new();
    g_autoptr(GHashTable) successors = mfs_verify_staged(before, edits, after, NULL);
    for (guint i = 0; i < 3; i++)
        cr_assert_eq(g_hash_table_lookup(successors, before->entries->pdata[i]),
                     after->entries->pdata[(i + 1) % 3]);
}

Test(succession, refuses_a_tensor_that_points_at_other_bytes)
{
    g_autoptr(MfsFile) file = mfs_file_new_scratch(NULL);
    cr_assert(mfs_file_write(file, 0, "oldnew", 6, NULL));
    g_autoptr(MfsCatalogue) before = catalogue_of("a");
    g_autoptr(MfsCatalogue) after = catalogue_of("x");
    ((MfsEntry *)before->entries->pdata[0])->tensor.data = mfs_data_of_range(file, 0, 3);
    ((MfsEntry *)after->entries->pdata[0])->tensor.data = mfs_data_of_range(file, 3, 3);
    g_autoptr(MfsEdits) edits = mfs_edits_new();
    g_autoptr(GError) error = NULL;
    mfs_edits_set(edits, (MfsEntryEdit){before->entries->pdata[0], "x"});
    cr_assert_null(mfs_verify_staged(before, edits, after, &error));
    cr_assert_str_eq(error->message, "x: once saved, it would have other values");
}
