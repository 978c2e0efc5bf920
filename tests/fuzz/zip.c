/* An archive that opens is written again with one member changed, and the others stay. */
#include "fuzz.h"

#include "modelfs/containers/zip/checksum.h"
#include "modelfs/containers/zip/writer.h"

#define NAME "model.keras"
#define NEW_CONTENT "{}"

enum { MAX_COMPARED = 1 << 20 };

static void check_copy(const MfsZip *zip, const MfsZipMember *changed, MfsFile *file)
{
    GError *error = NULL;
    g_autoptr(MfsZip) copy = mfs_zip_open(file, &error);
    g_assert_no_error(error);
    g_assert_cmpuint(copy->count, ==, zip->count);
    for (size_t i = 0; i < zip->count; i++) {
        const MfsZipMember *old = &zip->members[i];
        g_autoptr(GBytes) wanted = old == changed
                                       ? g_bytes_new_static(NEW_CONTENT, strlen(NEW_CONTENT))
                                       : mfs_data_load(&old->content, MAX_COMPARED, NULL);
        g_autoptr(GBytes) found = mfs_data_load(&copy->members[i].content, MAX_COMPARED, NULL);
        g_assert_cmpstr(copy->members[i].name, ==, old->name);
        g_assert_true(wanted && found ? g_bytes_equal(wanted, found) : wanted == found);
    }
}

static bool stage(const MfsZip *zip, const MfsZipMember *changed, MfsCommit *commit, GError **error)
{
    g_autoptr(GBytes) content = g_bytes_new_static(NEW_CONTENT, strlen(NEW_CONTENT));
    g_autoptr(MfsZipWriter) writer = mfs_zip_writer_begin_edit(zip, commit, 64, error);
    for (size_t i = 0; writer && i < zip->count; i++) {
        const MfsZipMember *member = &zip->members[i];
        if (member == changed ? !mfs_zip_writer_replace(writer, member, NULL,
                                                        mfs_zip_fill_with_bytes, content, error)
                              : !mfs_zip_writer_keep(writer, member, NULL, error))
            return false;
    }
    return writer && mfs_zip_writer_finish(writer, error);
}

static void rewrite(const MfsZip *zip, const MfsZipMember *changed, MfsFolder *folder)
{
    GError *error = NULL;
    g_autoptr(MfsCommit) commit = mfs_commit_begin(folder, NAME, &error);
    g_assert_no_error(error);
    if (fuzz_outcome(stage(zip, changed, commit, &error), &error))
        check_copy(zip, changed, mfs_folder_open(mfs_commit_preview(commit), NAME, NULL));
}

void fuzz_zip(GBytes *input)
{
    GError *error = NULL;
    g_autoptr(MfsFolder) folder = mfs_folder_new(fuzz_empty_folder(), NULL);
    fuzz_put(NAME, g_bytes_get_data(input, NULL), g_bytes_get_size(input));
    MfsFile *file = mfs_folder_open(folder, NAME, NULL);
    g_autoptr(MfsZip) zip = mfs_zip_open(file, &error);
    if (!fuzz_outcome(zip, &error) || zip->count == 0)
        return;
    const MfsZipMember *member = &zip->members[g_bytes_get_size(input) % zip->count];
    uint64_t flipped;
    g_assert_nonnull(mfs_zip_find(zip, member->name));
    if (!fuzz_outcome(mfs_zip_verify(member, &flipped, &error), &error))
        g_assert_true(flipped == MFS_ZIP_NOWHERE || flipped < member->content.size);
    rewrite(zip, member, folder);
}
