/* Finds and parses an archive's directory, by the rules of Python's zipfile. */
#include "directory.h"

#include "records.h"

#include <string.h>

enum { MAX_DIRECTORY_BYTES = 256 << 20 };

/* What the end records say of the directory. */
typedef struct {
    uint64_t size;
    uint64_t stated_offset;
    uint64_t end;
} Extent;

static bool is_at(const uint8_t *bytes, const char *signature)
{
    return bytes && memcmp(bytes, signature, ZIP_SIGNATURE_BYTES) == 0;
}

/* `record` is at `offset` of the file, and has `before` readable bytes in front. */
static Extent parse_end(const uint8_t *record, size_t before, uint64_t offset)
{
    enum { SIZE_OFFSET = 12, SIZE64_OFFSET = 40, WIDE = ZIP_END64_BYTES + ZIP_LOCATOR64_BYTES };
    bool wide = before >= WIDE && is_at(record - ZIP_LOCATOR64_BYTES, ZIP_LOCATOR64_SIGNATURE) &&
                is_at(record - WIDE, ZIP_END64_SIGNATURE);
    size_t width = wide ? 8 : 4;
    MfsCursor fields =
        mfs_cursor(wide ? record - WIDE + SIZE64_OFFSET : record + SIZE_OFFSET, 2 * width);
    Extent extent = {.size = mfs_cursor_uint(&fields, width), .end = wide ? offset - WIDE : offset};
    extent.stated_offset = mfs_cursor_uint(&fields, width);
    return extent;
}

static bool find_end(MfsZip *zip, Extent *extent, GError **error)
{
    size_t size = mfs_file_size_up_to(zip->file, ZIP_END64_BYTES + ZIP_LOCATOR64_BYTES +
                                                     ZIP_END_BYTES + UINT16_MAX);
    uint64_t start = mfs_file_size(zip->file) - size;
    g_autoptr(GBytes) tail = mfs_file_load(zip->file, start, size, error);
    if (!tail)
        return false;
    const uint8_t *bytes = g_bytes_get_data(tail, NULL);
    for (size_t end = size; end >= ZIP_END_BYTES; end--) {
        size_t at = end - ZIP_END_BYTES;
        if (is_at(bytes + at, ZIP_END_SIGNATURE)) {
            *extent = parse_end(bytes + at, at, start + at);
            zip->comment_offset = start + end - 2;
            return true;
        }
    }
    return mfs_damaged(error, "the archive is cut off: no directory is at its end; fetch it again");
}

bool mfs_zip_locate_signature(MfsFile *file, uint64_t *offset, GError **error)
{
    MfsZip zip = {file};
    Extent extent;
    if (!find_end(&zip, &extent, error))
        return false;
    *offset = zip.comment_offset + 2 - ZIP_END_BYTES;
    return true;
}

static bool widen(MfsZipMember *member)
{
    uint64_t *const numbers[] = {&member->content.size, &member->stored.size,
                                 &member->record.header_offset};
    MfsCursor fields = member->record.extra;
    uint16_t id;
    for (MfsCursor value; mfs_zip_next_extra(&fields, &id, &value);) {
        if (id != ZIP_EXTRA_ZIP64)
            continue;
        for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
            if (*numbers[i] == UINT32_MAX)
                *numbers[i] = mfs_cursor_uint(&value, 8);
        return !value.failed && member->content.size <= INT64_MAX;
    }
    return true;
}

static bool parse_member(MfsZip *zip, MfsCursor *in, MfsZipMember *member)
{
    MfsZipRecord *record = &member->record;
    if (!is_at(mfs_cursor_take(in, ZIP_SIGNATURE_BYTES), ZIP_CENTRAL_SIGNATURE))
        return false;
    record->made_by = mfs_cursor_uint(in, 2);
    record->version = mfs_cursor_uint(in, 2);
    record->flags = mfs_cursor_uint(in, 2);
    record->method = mfs_cursor_uint(in, 2);
    record->modified = mfs_cursor_uint(in, 4);
    member->crc = mfs_cursor_uint(in, 4);
    member->stored.size = mfs_cursor_uint(in, 4);
    member->content.size = mfs_cursor_uint(in, 4);
    size_t name_size = mfs_cursor_uint(in, 2);
    size_t extra_size = mfs_cursor_uint(in, 2);
    size_t comment_size = mfs_cursor_uint(in, 2);
    mfs_cursor_take(in, 2); /* the disk */
    record->internal_attributes = mfs_cursor_uint(in, 2);
    record->attributes = mfs_cursor_uint(in, 4);
    record->header_offset = mfs_cursor_uint(in, 4);
    const char *name = (const char *)mfs_cursor_take(in, name_size);
    record->extra = mfs_cursor(mfs_cursor_take(in, extra_size), extra_size);
    record->comment = mfs_cursor(mfs_cursor_take(in, comment_size), comment_size);
    if (in->failed || memchr(name, '\0', name_size) || !widen(member))
        return false;
    member->name = g_string_chunk_insert_len(zip->names, name, (gssize)name_size);
    return g_uint64_checked_add(&record->header_offset, record->header_offset, zip->base);
}

/* The end record's count is not used: some writers let it wrap around. */
static bool parse_members(MfsZip *zip, GError **error)
{
    g_autoptr(GArray) members = g_array_new(false, false, sizeof(MfsZipMember));
    MfsCursor in =
        mfs_cursor(g_bytes_get_data(zip->directory, NULL), g_bytes_get_size(zip->directory));
    while (in.left > 0) {
        MfsZipMember member = {0};
        if (!parse_member(zip, &in, &member))
            return mfs_damaged(error, "the archive's directory is damaged at its entry %u",
                               members->len + 1);
        if (members->len == MFS_ZIP_MAX_MEMBERS)
            return mfs_fail(error, MFS_ERROR_LIMIT, "it has more members than the limit of %d",
                            MFS_ZIP_MAX_MEMBERS);
        g_array_append_val(members, member);
    }
    zip->members = g_array_steal(members, &zip->count);
    for (size_t i = 0; i < zip->count; i++)
        g_hash_table_insert(zip->by_name, (void *)zip->members[i].name, &zip->members[i]);
    return true;
}

bool mfs_zip_read_directory(MfsZip *zip, GError **error)
{
    Extent extent;
    if (!find_end(zip, &extent, error))
        return false;
    if (extent.size > extent.end || extent.stated_offset > extent.end - extent.size)
        return mfs_damaged(error, "the archive's directory is not where its end record says; "
                                  "bytes are missing, so fetch it again");
    if (extent.size > MAX_DIRECTORY_BYTES)
        return mfs_fail(error, MFS_ERROR_LIMIT,
                        "the archive's directory passes the limit of %d MiB",
                        MAX_DIRECTORY_BYTES >> 20);
    zip->directory_offset = extent.end - extent.size;
    zip->base = zip->directory_offset - extent.stated_offset;
    zip->directory = mfs_file_load(zip->file, zip->directory_offset, extent.size, error);
    return zip->directory && parse_members(zip, error);
}
