#include "records.h"

#include "modelfs/base/encode.h"

#include <string.h>

enum {
    EXTRA_PADDING = 0xd935,         /* Android's, which other readers skip */
    EXTRA_PYTORCH_PADDING = 0x4246, /* "FB" */
    LOCAL_FLAGS_OFFSET = 6,
    VERSION_PLAIN = 20,
    VERSION_ZIP64 = 45,
    MADE_ON_UNIX = 3 << 8,
    FIRST_DAY_OF_1980 = (1 << 5 | 1) << 16,
};

/* Python's limit, since some readers take the 32-bit fields as signed. */
#define MAX_PLAIN_VALUE INT32_MAX

bool mfs_zip_next_extra(MfsCursor *fields, uint16_t *id, MfsCursor *value)
{
    *id = mfs_cursor_uint(fields, 2);
    size_t size = mfs_cursor_uint(fields, 2);
    *value = mfs_cursor(mfs_cursor_take(fields, size), size);
    return !fields->failed;
}

MfsZipRecord mfs_zip_new_record(void)
{
    return (MfsZipRecord){
        .made_by = MADE_ON_UNIX | VERSION_PLAIN,
        .version = VERSION_PLAIN,
        .modified = FIRST_DAY_OF_1980,
        .attributes = (uint32_t)(S_IFREG | 0644) << 16,
    };
}

void mfs_zip_set_name(MfsZipMember *member, const char *name)
{
    member->name = name;
    if (!g_str_is_ascii(name) && g_utf8_validate(name, -1, NULL))
        member->record.flags |= ZIP_FLAG_UTF8;
}

static void set_field(GString *header, size_t offset, size_t value)
{
    header->str[offset] = (char)value;
    header->str[offset + 1] = (char)(value >> 8);
}

static void append_extras(GString *out, MfsCursor fields, bool with_zip64)
{
    uint16_t id;
    for (MfsCursor value; mfs_zip_next_extra(&fields, &id, &value);)
        if (id != 0 && id != EXTRA_PADDING && id != EXTRA_PYTORCH_PADDING &&
            (with_zip64 || id != ZIP_EXTRA_ZIP64))
            g_string_append_len(out, (const char *)value.at - ZIP_EXTRA_HEADER_BYTES,
                                (gssize)(ZIP_EXTRA_HEADER_BYTES + value.left));
}

static bool has_wide_sizes(const MfsZipMember *member)
{
    return MAX(member->stored.size, member->content.size) > MAX_PLAIN_VALUE;
}

/* The fields that a member's two headers share. With `wide`, the sizes are in an extra field. */
static void append_description(GString *out, const MfsZipMember *member, bool wide)
{
    const MfsZipRecord *record = &member->record;
    mfs_encode_fixed(out, wide ? MAX(record->version, VERSION_ZIP64) : record->version, 2);
    mfs_encode_fixed(out, record->flags, 2);
    mfs_encode_fixed(out, record->method, 2);
    mfs_encode_fixed(out, record->modified, 4);
    mfs_encode_fixed(out, member->crc, 4);
    mfs_encode_fixed(out, wide ? UINT32_MAX : member->stored.size, 4);
    mfs_encode_fixed(out, wide ? UINT32_MAX : member->content.size, 4);
    mfs_encode_fixed(out, strlen(member->name), 2);
}

static void append_wide_sizes(GString *out, const MfsZipMember *member, size_t field_size)
{
    mfs_encode_fixed(out, ZIP_EXTRA_ZIP64, 2);
    mfs_encode_fixed(out, field_size - ZIP_EXTRA_HEADER_BYTES, 2);
    mfs_encode_fixed(out, member->content.size, 8);
    mfs_encode_fixed(out, member->stored.size, 8);
}

GString *mfs_zip_local_header(const MfsZipMember *member)
{
    GString *header = g_string_new(MFS_ZIP_SIGNATURE);
    append_description(header, member, has_wide_sizes(member));
    mfs_encode_fixed(header, 0, 2);
    g_string_append(header, member->name);
    if (has_wide_sizes(member))
        append_wide_sizes(header, member, ZIP_LOCAL_ZIP64_BYTES);
    return header;
}

/* Whether there is a zip64 field decides the width of the data descriptor, so that field stays. */
GString *mfs_zip_reuse_local_header(const MfsZipMember *old, const MfsZipMember *renamed,
                                    GError **error)
{
    size_t size = old->stored.offset - old->record.header_offset;
    g_autoptr(GBytes) was = mfs_file_load(old->stored.file, old->record.header_offset, size, error);
    if (!was)
        return NULL;
    const char *bytes = g_bytes_get_data(was, NULL);
    size_t extras = ZIP_LOCAL_BYTES + strlen(old->name);
    GString *header = g_string_new_len(bytes, ZIP_LOCAL_BYTES);
    set_field(header, LOCAL_FLAGS_OFFSET, renamed->record.flags);
    set_field(header, ZIP_LOCAL_LENGTHS_OFFSET, strlen(renamed->name));
    g_string_append(header, renamed->name);
    append_extras(header, mfs_cursor(bytes + extras, size - extras), true);
    return header;
}

bool mfs_zip_pad_local_header(GString *header, const char *name, size_t size, GError **error)
{
    size_t extra_size = size - ZIP_LOCAL_BYTES - strlen(name);
    if (MAX(strlen(name), extra_size) > UINT16_MAX)
        return mfs_refuse(error, "%.60s...: a zip member's header holds at most %d bytes", name,
                          UINT16_MAX);
    set_field(header, ZIP_LOCAL_LENGTHS_OFFSET + 2, extra_size);
    if (header->len < size) {
        size_t padding = size - header->len - ZIP_EXTRA_HEADER_BYTES;
        mfs_encode_fixed(header, EXTRA_PADDING, 2);
        mfs_encode_fixed(header, padding, 2);
        mfs_encode_fixed(header, 0, padding);
    }
    return true;
}

void mfs_zip_append_central_header(GString *out, const MfsZipMember *member, uint64_t local_offset)
{
    const MfsZipRecord *record = &member->record;
    bool wide = has_wide_sizes(member) || local_offset > MAX_PLAIN_VALUE;
    g_autoptr(GString) extra = g_string_new(NULL);
    if (wide) {
        append_wide_sizes(extra, member, ZIP_LOCAL_ZIP64_BYTES + 8);
        mfs_encode_fixed(extra, local_offset, 8);
    }
    append_extras(extra, record->extra, false);
    g_string_append(out, ZIP_CENTRAL_SIGNATURE);
    mfs_encode_fixed(out, record->made_by, 2);
    append_description(out, member, wide);
    mfs_encode_fixed(out, extra->len, 2);
    mfs_encode_fixed(out, record->comment.left, 2);
    mfs_encode_fixed(out, 0, 2); /* the disk */
    mfs_encode_fixed(out, record->internal_attributes, 2);
    mfs_encode_fixed(out, record->attributes, 4);
    mfs_encode_fixed(out, wide ? UINT32_MAX : local_offset, 4);
    g_string_append(out, member->name);
    g_string_append_len(out, extra->str, (gssize)extra->len);
    g_string_append_len(out, (const char *)record->comment.at, (gssize)record->comment.left);
}

static void append_end64(GString *out, size_t count, uint64_t size, uint64_t offset)
{
    g_string_append(out, ZIP_END64_SIGNATURE);
    mfs_encode_fixed(out, ZIP_END64_BYTES - ZIP_SIGNATURE_BYTES - 8, 8);
    mfs_encode_fixed(out, VERSION_ZIP64, 2);
    mfs_encode_fixed(out, VERSION_ZIP64, 2);
    mfs_encode_fixed(out, 0, 8); /* this disk, and the directory's */
    mfs_encode_fixed(out, count, 8);
    mfs_encode_fixed(out, count, 8);
    mfs_encode_fixed(out, size, 8);
    mfs_encode_fixed(out, offset, 8);
    g_string_append(out, ZIP_LOCATOR64_SIGNATURE);
    mfs_encode_fixed(out, 0, 4);
    mfs_encode_fixed(out, offset + size, 8);
    mfs_encode_fixed(out, 1, 4); /* disks */
}

void mfs_zip_append_end(GString *out, size_t count, uint64_t offset)
{
    uint64_t size = out->len;
    if (MAX(size, offset) > MAX_PLAIN_VALUE || count >= UINT16_MAX)
        append_end64(out, count, size, offset);
    g_string_append(out, ZIP_END_SIGNATURE);
    mfs_encode_fixed(out, 0, 4); /* this disk, and the directory's */
    mfs_encode_fixed(out, MIN(count, UINT16_MAX), 2);
    mfs_encode_fixed(out, MIN(count, UINT16_MAX), 2);
    mfs_encode_fixed(out, MIN(size, UINT32_MAX), 4);
    mfs_encode_fixed(out, MIN(offset, UINT32_MAX), 4);
}
