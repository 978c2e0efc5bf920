#include "modelfs/containers/zip/writer.h"

#include "compression.h"
#include "directory.h"
#include "records.h"

#include "modelfs/base/overlay.h"
#include "modelfs/containers/zip/checksum.h"

#include <isa-l/crc.h>
#include <string.h>

/* Well within the 65,535 bytes that a header's extra fields can take. */
enum { MAX_PADDING = 56 << 10 };

struct MfsZipWriter {
    MfsFile *out;
    size_t alignment;
    uint64_t end; /* of what is written */
    GString *directory;
    size_t count;
    /* For an edit. */
    const MfsZip *old;
    MfsCommit *commit;
    bool is_for_patch;
    GPtrArray *run; /* kept members, neighbours in the old file, that are yet to be copied */
    char *run_name; /* the new name of the first of them, or NULL */
};

MfsZipWriter *mfs_zip_writer_begin(MfsFile *out, size_t alignment)
{
    MfsZipWriter *writer = g_new(MfsZipWriter, 1);
    *writer =
        (MfsZipWriter){out, alignment, .directory = g_string_new(NULL), .run = g_ptr_array_new()};
    return writer;
}

void mfs_zip_writer_free(MfsZipWriter *writer)
{
    g_string_free(writer->directory, true);
    g_ptr_array_unref(writer->run);
    g_free(writer->run_name);
    g_free(writer);
}

static bool check_no_stray_bytes(const MfsZip *zip, GError **error)
{
    for (size_t i = 0; i < zip->count; i++) {
        const MfsZipMember *member = &zip->members[i];
        size_t allowed = member->record.flags & ZIP_FLAG_DESCRIPTOR ? ZIP_MAX_DESCRIPTOR_BYTES : 0;
        if (member->record.end - member->stored.offset - member->stored.size > allowed)
            return mfs_refuse(error,
                              "after %s, the archive has bytes that belong to no member, and an "
                              "edit could lose them; unzip it, and zip it again",
                              member->name);
    }
    return true;
}

static bool has_compressed_member(const MfsZip *zip)
{
    for (size_t i = 0; i < zip->count; i++)
        if (zip->members[i].record.method != ZIP_STORED)
            return true;
    return false;
}

MfsZipWriter *mfs_zip_writer_begin_edit(const MfsZip *old, MfsCommit *commit, size_t alignment,
                                        GError **error)
{
    if (!check_no_stray_bytes(old, error))
        return NULL;
    MfsFile *out =
        mfs_commit_revise(commit, mfs_file_name(old->file), mfs_zip_locate_signature, error);
    if (!out || !mfs_file_copy(out, 0, old->file, 0, old->first_header, error))
        return NULL;
    MfsZipWriter *writer = mfs_zip_writer_begin(out, alignment);
    writer->old = old;
    writer->commit = commit;
    writer->end = old->first_header;
    if (has_compressed_member(old))
        mfs_commit_require_copy(commit, out, "it has compressed members");
    else
        writer->is_for_patch = mfs_file_is_overlay(out);
    return writer;
}

bool mfs_zip_writer_derives_crcs(const MfsZipWriter *writer)
{
    return writer->is_for_patch;
}

/* The first offset after a header of `header_size` that equals `wanted` modulo `modulus`. */
static uint64_t place(const MfsZipWriter *writer, size_t header_size, uint64_t wanted,
                      size_t modulus)
{
    uint64_t offset = writer->end + header_size;
    if ((wanted - offset) % modulus == 0)
        return offset;
    offset += ZIP_EXTRA_HEADER_BYTES;
    return offset + (wanted - offset) % modulus;
}

/* Where to put `size` bytes that lay at `old_offset`. */
static uint64_t place_again(const MfsZipWriter *writer, size_t header_size, uint64_t old_offset,
                            uint64_t size)
{
    if (size < MFS_WORTH_SHARING && !writer->is_for_patch)
        return place(writer, header_size, old_offset, writer->alignment);
    uint64_t offset = place(writer, header_size, old_offset, MFS_DISK_BLOCK);
    return old_offset > offset && old_offset - offset <= MAX_PADDING ? old_offset : offset;
}

static void list_member(MfsZipWriter *writer, const MfsZipMember *member, uint64_t header_offset)
{
    uint64_t base = writer->old ? writer->old->base : 0;
    mfs_zip_append_central_header(writer->directory, member, header_offset - base);
    writer->count++;
}

/* Fills the room between the writer's end and the member's bytes. */
static bool write_header(MfsZipWriter *writer, const MfsZipMember *member, GString *header,
                         GError **error)
{
    list_member(writer, member, writer->end);
    return mfs_zip_pad_local_header(header, member->name, member->stored.offset - writer->end,
                                    error) &&
           mfs_file_write(writer->out, writer->end, header->str, header->len, error);
}

/* Only the first member of a run gets a new header, whose padding places the whole run. */
static bool copy_run(MfsZipWriter *writer, GError **error)
{
    GPtrArray *run = writer->run;
    if (run->len == 0)
        return true;
    const MfsZipMember *old = run->pdata[0];
    uint64_t from = old->stored.offset;
    uint64_t size = ((const MfsZipMember *)run->pdata[run->len - 1])->record.end - from;
    MfsZipMember first = *old;
    if (writer->run_name)
        mfs_zip_set_name(&first, writer->run_name);
    g_autoptr(GString) header = mfs_zip_reuse_local_header(old, &first, error);
    if (!header)
        return false;
    uint64_t to = first.stored.offset = place_again(writer, header->len, from, size);
    if (!write_header(writer, &first, header, error) ||
        !mfs_file_copy(writer->out, to, writer->old->file, from, size, error))
        return false;
    for (guint i = 1; i < run->len; i++) {
        const MfsZipMember *member = run->pdata[i];
        list_member(writer, member, to + (member->record.header_offset - from));
    }
    writer->end = to + size;
    g_ptr_array_set_size(run, 0);
    g_clear_pointer(&writer->run_name, g_free);
    return true;
}

bool mfs_zip_writer_keep(MfsZipWriter *writer, const MfsZipMember *old, const char *name,
                         GError **error)
{
    const MfsZipMember *last = writer->run->len ? writer->run->pdata[writer->run->len - 1] : NULL;
    if (name || !last || last->record.end != old->record.header_offset) {
        if (!copy_run(writer, error))
            return false;
        writer->run_name = g_strdup(name);
    }
    g_ptr_array_add(writer->run, (void *)old);
    return true;
}

/* For a member whose new bytes are written. */
static bool conclude(MfsZipWriter *writer, const MfsZipMember *member, GError **error)
{
    g_autoptr(GString) header = mfs_zip_local_header(member);
    if (!write_header(writer, member, header, error))
        return false;
    writer->end = member->stored.offset + member->stored.size;
    return true;
}

static bool append_to_member(void *context, const void *bytes, size_t size, GError **error)
{
    MfsZipMember *member = context;
    MfsData *stored = &member->stored;
    member->crc = crc32_gzip_refl(member->crc, bytes, size);
    stored->size += size;
    return mfs_file_write(stored->file, stored->offset + stored->size - size, bytes, size, error);
}

bool mfs_zip_writer_add(MfsZipWriter *writer, const char *name, const MfsData *parts, size_t count,
                        GError **error)
{
    if (!copy_run(writer, error))
        return false;
    MfsZipMember member = {.record = mfs_zip_new_record()};
    mfs_zip_set_name(&member, name);
    for (size_t i = 0; i < count; i++)
        member.content.size += mfs_data_size(&parts[i]);
    g_autoptr(GString) header = mfs_zip_local_header(&member);
    member.stored =
        mfs_data_of_range(writer->out, place(writer, header->len, 0, writer->alignment), 0);
    for (size_t i = 0; i < count; i++)
        if (!mfs_data_stream(&parts[i], append_to_member, &member, error))
            return false;
    return conclude(writer, &member, error);
}

bool mfs_zip_fill_with_bytes(void *bytes, G_GNUC_UNUSED MfsCommit *commit, MfsFile *to,
                             uint64_t offset, GError **error)
{
    return mfs_file_write(to, offset, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes),
                          error);
}

static bool write_content(MfsZipWriter *writer, const MfsZipMember *old, MfsZipMember *member,
                          MfsZipFiller fill, void *context, GError **error)
{
    bool is_compressed = member->record.method != ZIP_STORED;
    g_autoptr(MfsFile) to =
        is_compressed ? mfs_commit_new_scratch(writer->commit, error) : mfs_file_ref(writer->out);
    uint64_t offset = is_compressed ? 0 : member->stored.offset;
    if (!to || !mfs_file_truncate(to, offset, error) ||
        !fill(context, writer->commit, to, offset, error))
        return false;
    member->content = mfs_data_of_range(to, offset, mfs_file_size(to) - offset);
    member->stored.size = member->content.size;
    if (writer->is_for_patch && !old->lacks_crc)
        return mfs_zip_derive_crc(old, &member->content, &member->crc, error);
    if (!mfs_zip_crc(&member->content, &member->crc, error))
        return false;
    return !is_compressed || mfs_zip_deflate(&member->content, &member->stored, error);
}

bool mfs_zip_writer_replace(MfsZipWriter *writer, const MfsZipMember *old, const char *name,
                            MfsZipFiller fill, void *context, GError **error)
{
    if (!copy_run(writer, error))
        return false;
    MfsZipMember member = *old;
    member.record.flags &= ~ZIP_FLAG_DESCRIPTOR;
    if (name)
        mfs_zip_set_name(&member, name);
    /*
     * The new size is not known yet, so a large member gets room for zip64 sizes. A small one
     * cannot grow that much: only JSON and pickles grow, and they have limits.
     */
    uint64_t size = MAX(old->stored.size, old->content.size);
    size_t header_size = ZIP_LOCAL_BYTES + strlen(member.name);
    if (size >= MFS_WORTH_SHARING)
        header_size += ZIP_LOCAL_ZIP64_BYTES + ZIP_EXTRA_HEADER_BYTES;
    member.stored = mfs_data_of_range(
        writer->out, place_again(writer, header_size, old->stored.offset, size), 0);
    return write_content(writer, old, &member, fill, context, error) &&
           conclude(writer, &member, error);
}

bool mfs_zip_writer_finish(MfsZipWriter *writer, GError **error)
{
    if (!copy_run(writer, error))
        return false;
    const MfsZip *old = writer->old;
    GString *directory = writer->directory;
    mfs_zip_append_end(directory, writer->count, writer->end - (old ? old->base : 0));
    if (!old)
        g_string_append_len(directory, "\0", 2); /* the comment's length */
    if (!mfs_file_write(writer->out, writer->end, directory->str, directory->len, error))
        return false;
    return !old ||
           mfs_file_copy(writer->out, writer->end + directory->len, old->file, old->comment_offset,
                         mfs_file_size(old->file) - old->comment_offset, error);
}
