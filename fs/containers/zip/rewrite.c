/* The records are those of PKWARE's APPNOTE.TXT, sections 4.3 and 4.5. */
#include "modelfs/containers/zip/rewrite.h"

#include "modelfs/base/encode.h"
#include "modelfs/containers/zip/checksum.h"

#include <errno.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

enum {
    LOCAL_SIGNATURE = 0x04034b50,
    CENTRAL_SIGNATURE = 0x02014b50,
    END_SIGNATURE = 0x06054b50,
    END64_SIGNATURE = 0x06064b50,
    LOCATOR64_SIGNATURE = 0x07064b50,
    LOCAL_BYTES = 30,
    END64_BYTES = 44, /* after its size field */
    EXTRA_HEADER_BYTES = 4,
    EXTRA_ZIP64 = 0x0001,
    EXTRA_PADDING = 0xd935,
    LOCAL_ZIP64_BYTES = EXTRA_HEADER_BYTES + 16,
    FLAG_UTF8 = 1 << 11,
    METHOD_STORE = 0,
    METHOD_DEFLATE = 8,
    VERSION_PLAIN = 20,
    VERSION_ZIP64 = 45,
};

/* Python's limit, since some readers take the 32-bit fields as signed. */
#define MAX_PLAIN_VALUE INT32_MAX

typedef struct {
    MfsCommit *commit;
    MfsFile *file;
    uint64_t end;
    GString *directory;
} Writer;

static void put_time(GString *out, time_t time)
{
    struct tm local;
    if (!localtime_r(&time, &local) || local.tm_year < 80)
        local = (struct tm){.tm_year = 80, .tm_mday = 1};
    mfs_encode_fixed(out, local.tm_hour << 11 | local.tm_min << 5 | local.tm_sec / 2, 2);
    mfs_encode_fixed(out, (local.tm_year - 80) << 9 | (local.tm_mon + 1) << 5 | local.tm_mday, 2);
}

static bool has_wide_sizes(const MfsZipMember *member)
{
    return MAX(member->stored.size, member->content.size) > MAX_PLAIN_VALUE;
}

/* The fields that a member's two headers share. With `wide`, the sizes are in the extra field. */
static void put_description(GString *out, const MfsZipMember *member, bool wide, size_t extra_size)
{
    bool is_utf8 = !g_str_is_ascii(member->name) && g_utf8_validate(member->name, -1, NULL);
    mfs_encode_fixed(out, wide ? VERSION_ZIP64 : VERSION_PLAIN, 2);
    mfs_encode_fixed(out, is_utf8 ? FLAG_UTF8 : 0, 2);
    mfs_encode_fixed(out, member->method, 2);
    put_time(out, member->modified);
    mfs_encode_fixed(out, member->crc, 4);
    mfs_encode_fixed(out, wide ? UINT32_MAX : member->stored.size, 4);
    mfs_encode_fixed(out, wide ? UINT32_MAX : member->content.size, 4);
    mfs_encode_fixed(out, strlen(member->name), 2);
    mfs_encode_fixed(out, extra_size, 2);
}

static void put_wide_sizes(GString *out, const MfsZipMember *member, size_t field_size)
{
    mfs_encode_fixed(out, EXTRA_ZIP64, 2);
    mfs_encode_fixed(out, field_size - EXTRA_HEADER_BYTES, 2);
    mfs_encode_fixed(out, member->content.size, 8);
    mfs_encode_fixed(out, member->stored.size, 8);
}

/* Fills the room between the writer's end and the member's bytes. */
static bool write_local_header(Writer *writer, const MfsZipMember *member, GError **error)
{
    size_t size = member->stored.offset - writer->end;
    g_autoptr(GString) header = g_string_new(NULL);
    mfs_encode_fixed(header, LOCAL_SIGNATURE, 4);
    put_description(header, member, has_wide_sizes(member),
                    size - LOCAL_BYTES - strlen(member->name));
    g_string_append(header, member->name);
    if (has_wide_sizes(member))
        put_wide_sizes(header, member, LOCAL_ZIP64_BYTES);
    if (header->len < size) {
        size_t padding = size - header->len - EXTRA_HEADER_BYTES;
        mfs_encode_fixed(header, EXTRA_PADDING, 2);
        mfs_encode_fixed(header, padding, 2);
        while (header->len < size)
            g_string_append_c(header, 0);
    }
    return mfs_file_write(writer->file, writer->end, header->str, header->len, error);
}

static void put_central_header(GString *out, const MfsZipMember *member, uint64_t local_offset)
{
    bool wide = has_wide_sizes(member) || local_offset > MAX_PLAIN_VALUE;
    size_t extra_size = wide ? LOCAL_ZIP64_BYTES + 8 : 0;
    mfs_encode_fixed(out, CENTRAL_SIGNATURE, 4);
    mfs_encode_fixed(out, wide ? VERSION_ZIP64 : VERSION_PLAIN, 1);
    mfs_encode_fixed(out, member->system, 1);
    put_description(out, member, wide, extra_size);
    mfs_encode_fixed(out, 0, 6); /* the comment's length, the disk, internal attributes */
    mfs_encode_fixed(out, member->attributes, 4);
    mfs_encode_fixed(out, wide ? UINT32_MAX : local_offset, 4);
    g_string_append(out, member->name);
    if (wide) {
        put_wide_sizes(out, member, extra_size);
        mfs_encode_fixed(out, local_offset, 8);
    }
}

static void put_end64(GString *out, size_t count, uint64_t size, uint64_t offset)
{
    mfs_encode_fixed(out, END64_SIGNATURE, 4);
    mfs_encode_fixed(out, END64_BYTES, 8);
    mfs_encode_fixed(out, VERSION_ZIP64, 2);
    mfs_encode_fixed(out, VERSION_ZIP64, 2);
    mfs_encode_fixed(out, 0, 8); /* this disk, and the directory's */
    mfs_encode_fixed(out, count, 8);
    mfs_encode_fixed(out, count, 8);
    mfs_encode_fixed(out, size, 8);
    mfs_encode_fixed(out, offset, 8);
    mfs_encode_fixed(out, LOCATOR64_SIGNATURE, 4);
    mfs_encode_fixed(out, 0, 4);
    mfs_encode_fixed(out, offset + size, 8);
    mfs_encode_fixed(out, 1, 4); /* disks */
}

static bool write_directory(Writer *writer, size_t count, GError **error)
{
    GString *out = writer->directory;
    uint64_t size = out->len;
    if (MAX(size, writer->end) > MAX_PLAIN_VALUE)
        put_end64(out, count, size, writer->end);
    mfs_encode_fixed(out, END_SIGNATURE, 4);
    mfs_encode_fixed(out, 0, 4); /* this disk, and the directory's */
    mfs_encode_fixed(out, count, 2);
    mfs_encode_fixed(out, count, 2);
    mfs_encode_fixed(out, MIN(size, UINT32_MAX), 4);
    mfs_encode_fixed(out, MIN(writer->end, UINT32_MAX), 4);
    mfs_encode_fixed(out, 0, 2); /* the comment's length */
    return mfs_file_write(writer->file, writer->end, out->str, out->len, error);
}

/*
 * Where a member's bytes are to begin. A large one gets room for zip64 sizes, and lies in its disk
 * block as it did. A small one cannot grow that much: only JSON grows, and it has a limit.
 */
static uint64_t place(const Writer *writer, const MfsZipMember *old)
{
    uint64_t offset = writer->end + LOCAL_BYTES + strlen(old->name);
    if (MAX(old->stored.size, old->content.size) < MFS_WORTH_SHARING)
        return offset;
    offset += LOCAL_ZIP64_BYTES + EXTRA_HEADER_BYTES;
    return offset + (old->stored.offset - offset) % MFS_DISK_BLOCK;
}

typedef struct {
    z_stream stream;
    MfsData *out; /* grows */
} Deflater;

static bool deflate_piece(void *context, const void *bytes, size_t size, GError **error)
{
    Deflater *deflater = context;
    MfsData *out = deflater->out;
    uint8_t buffer[32 * 1024];
    deflater->stream.next_in = bytes;
    deflater->stream.avail_in = size;
    do {
        deflater->stream.next_out = buffer;
        deflater->stream.avail_out = sizeof buffer;
        deflate(&deflater->stream, bytes ? Z_NO_FLUSH : Z_FINISH);
        size_t made = sizeof buffer - deflater->stream.avail_out;
        if (!mfs_file_write(out->file, out->offset + out->size, buffer, made, error))
            return false;
        out->size += made;
    } while (deflater->stream.avail_out == 0);
    return true;
}

static bool deflate_content(MfsZipMember *member, GError **error)
{
    Deflater deflater = {.out = &member->stored};
    if (deflateInit2(&deflater.stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, -MAX_WBITS, MAX_MEM_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return mfs_fail_errno(error, ENOMEM, "cannot compress %s", member->name);
    member->method = METHOD_DEFLATE;
    member->stored.size = 0;
    bool done = mfs_data_stream(&member->content, deflate_piece, &deflater, error) &&
                deflate_piece(&deflater, NULL, 0, error);
    deflateEnd(&deflater.stream);
    return done;
}

static bool write_content(Writer *writer, const MfsZipChange *change, MfsZipMember *member,
                          GError **error)
{
    bool is_compressed = member->method != METHOD_STORE;
    MfsFile *to = is_compressed ? mfs_commit_scratch(writer->commit, error) : writer->file;
    uint64_t offset = is_compressed ? 0 : member->stored.offset;
    if (!to || !mfs_file_truncate(to, offset, error) ||
        !change->write(change->context, writer->commit, to, offset, error))
        return false;
    member->content = mfs_data_of_range(to, offset, mfs_file_size(to) - offset);
    member->stored.size = member->content.size;
    return mfs_zip_crc(&member->content, &member->crc, error) &&
           (!is_compressed || deflate_content(member, error));
}

static bool write_member(Writer *writer, const MfsZipMember *old, const MfsZipChange *change,
                         GError **error)
{
    MfsZipMember member = *old;
    member.stored = mfs_data_of_range(writer->file, place(writer, old), old->stored.size);
    bool written = change ? write_content(writer, change, &member, error)
                          : mfs_data_copy(&old->stored, writer->file, member.stored.offset, error);
    if (!written || !write_local_header(writer, &member, error))
        return false;
    put_central_header(writer->directory, &member, writer->end);
    writer->end = member.stored.offset + member.stored.size;
    return true;
}

bool mfs_zip_stage(const MfsZip *zip, const MfsZipChange *changes, size_t count, MfsCommit *commit,
                   const char *name, GError **error)
{
    g_autoptr(GString) directory = g_string_new(NULL);
    Writer writer = {commit, mfs_commit_replace(commit, name, error), 0, directory};
    if (!writer.file)
        return false;
    for (size_t i = 0; i < zip->count; i++) {
        const MfsZipChange *change = NULL;
        for (size_t j = 0; j < count; j++)
            if (changes[j].member == &zip->members[i])
                change = &changes[j];
        if (!write_member(&writer, &zip->members[i], change, error))
            return false;
    }
    return write_directory(&writer, zip->count, error);
}
