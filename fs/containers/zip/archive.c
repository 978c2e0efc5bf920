/* Opens an archive: finds each member's bytes, and makes sure that no two members share any. */
#include "compression.h"
#include "directory.h"
#include "records.h"

#include <string.h>

/* Keras's own measure of a bomb: larger than this when unpacked, and by more than this ratio. */
enum { BOMB_BYTES = 1 << 28, BOMB_RATIO = 100 };

char *mfs_zip_first_name(GBytes *head)
{
    MfsCursor in = mfs_cursor(g_bytes_get_data(head, NULL), g_bytes_get_size(head));
    const uint8_t *start = mfs_cursor_take(&in, ZIP_LOCAL_LENGTHS_OFFSET);
    size_t size = mfs_cursor_uint(&in, 2);
    mfs_cursor_take(&in, 2);
    if (in.failed || memcmp(start, MFS_ZIP_SIGNATURE, ZIP_SIGNATURE_BYTES) != 0)
        return NULL;
    return g_strndup((const char *)in.at, MIN(size, in.left));
}

MfsZip *mfs_zip_list(MfsFile *file, GError **error)
{
    g_autoptr(MfsZip) zip = g_new0(MfsZip, 1);
    zip->file = file;
    zip->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    zip->names = g_string_chunk_new(4096);
    zip->scratch = mfs_zip_scratch_new();
    return mfs_zip_read_directory(zip, error) ? g_steal_pointer(&zip) : NULL;
}

void mfs_zip_close(MfsZip *zip)
{
    if (!zip)
        return;
    mfs_zip_scratch_free(zip->scratch);
    g_string_chunk_free(zip->names);
    g_hash_table_unref(zip->by_name);
    g_bytes_unref(zip->directory);
    g_free(zip->members);
    g_free(zip);
}

const MfsZipMember *mfs_zip_find(const MfsZip *zip, const char *name)
{
    return g_hash_table_lookup(zip->by_name, name);
}

static bool find_stored(MfsZip *zip, MfsZipMember *member, GError **error)
{
    const MfsZipRecord *record = &member->record;
    size_t name_size = strlen(member->name);
    g_autoptr(GBytes) header =
        mfs_file_load(zip->file, record->header_offset, ZIP_LOCAL_BYTES + name_size, error);
    if (!header)
        return false;
    const char *bytes = g_bytes_get_data(header, NULL);
    MfsCursor lengths = mfs_cursor(bytes + ZIP_LOCAL_LENGTHS_OFFSET, 4);
    if (!g_str_has_prefix(bytes, MFS_ZIP_SIGNATURE) || mfs_cursor_uint(&lengths, 2) != name_size ||
        strcmp(bytes + ZIP_LOCAL_BYTES, member->name) != 0)
        return mfs_damaged(error, "its header does not match the archive's directory");
    uint64_t offset =
        record->header_offset + ZIP_LOCAL_BYTES + name_size + mfs_cursor_uint(&lengths, 2);
    if (offset > record->end || member->stored.size > record->end - offset)
        return mfs_damaged(error, "it overlaps what follows it in the archive");
    member->stored = mfs_data_of_range(zip->file, offset, member->stored.size);
    return true;
}

static bool find_content(MfsZip *zip, MfsZipMember *member, GError **error)
{
    if (member->record.flags & ZIP_FLAG_ENCRYPTED)
        return mfs_fail(error, MFS_ERROR_UNSUPPORTED, "it is encrypted");
    if (member->record.method == ZIP_DEFLATED) {
        member->content = mfs_zip_inflated(zip->scratch, member);
        return true;
    }
    if (member->record.method != ZIP_STORED)
        return mfs_fail(error, MFS_ERROR_UNSUPPORTED,
                        "it is compressed by method %d, and modelfs reads only deflate; unzip the "
                        "archive, and zip it again",
                        member->record.method);
    if (member->content.size != member->stored.size)
        return mfs_damaged(error, "it is not compressed, yet has two sizes");
    member->content = member->stored;
    return true;
}

static int last_header_first(const void *left, const void *right)
{
    uint64_t a = (*(MfsZipMember *const *)left)->record.header_offset;
    uint64_t b = (*(MfsZipMember *const *)right)->record.header_offset;
    return (a < b) - (a > b);
}

static void find_ends(MfsZip *zip)
{
    g_autoptr(GPtrArray) order = g_ptr_array_sized_new(zip->count);
    for (size_t i = 0; i < zip->count; i++)
        g_ptr_array_add(order, &zip->members[i]);
    g_ptr_array_sort(order, last_header_first);
    zip->first_header = zip->directory_offset;
    for (guint i = 0; i < order->len; i++) {
        MfsZipRecord *record = &((MfsZipMember *)order->pdata[i])->record;
        record->end = zip->first_header;
        zip->first_header = MIN(zip->first_header, record->header_offset);
    }
}

MfsZip *mfs_zip_open(MfsFile *file, GError **error)
{
    g_autoptr(MfsZip) zip = mfs_zip_list(file, error);
    if (!zip)
        return NULL;
    find_ends(zip);
    for (size_t i = 0; i < zip->count; i++) {
        MfsZipMember *member = &zip->members[i];
        if (!find_stored(zip, member, error) || !find_content(zip, member, error)) {
            g_prefix_error(error, "%s: ", member->name);
            return NULL;
        }
    }
    return g_steal_pointer(&zip);
}

static bool leads_out(const char *name)
{
    g_auto(GStrv) components = g_strsplit_set(name, "/\\", -1);
    return name[0] == '/' || name[0] == '\\' || (name[0] && name[1] == ':') ||
           g_strv_contains((const char *const *)components, "..");
}

bool mfs_zip_check_extractable(const MfsZip *zip, GError **error)
{
    uint64_t total = 0;
    for (size_t i = 0; i < zip->count; i++) {
        if (leads_out(zip->members[i].name))
            return mfs_damaged(error, "%s: its name leads out of the archive",
                               zip->members[i].name);
        if (!g_uint64_checked_add(&total, total, zip->members[i].content.size))
            total = UINT64_MAX;
    }
    if (total <= BOMB_BYTES || total / BOMB_RATIO <= mfs_file_size(zip->file))
        return true;
    return mfs_fail(error, MFS_ERROR_LIMIT,
                    "it would unpack to over %d times its size, like a zip bomb; if you trust it, "
                    "unzip it and open the folder",
                    BOMB_RATIO);
}
