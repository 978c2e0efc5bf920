/*
 * A deflate stream can be read only from its start, and a mount reads at any offset. So a member
 * is inflated whole, once, which also checks its CRC before any byte is served.
 */
#include "compression.h"

#include "records.h"

#include "modelfs/base/progress.h"
#include "modelfs/base/scope.h"

#include <isa-l/crc.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

enum { PIECE_BYTES = 128 << 10, START_BYTES = 1024 };

struct MfsZipScratch {
    GPtrArray *members;   /* Inflated */
    pthread_mutex_t lock; /* guards what follows */
    MfsFile *file;
    uint64_t end;
};

typedef struct {
    MfsZipScratch *scratch;
    const MfsZipMember *member;
    pthread_mutex_t lock; /* guards what follows */
    MfsData range;        /* its place in the scratch file, once it has one */
    bool is_filled;
} Inflated;

typedef struct {
    z_stream stream;
    const MfsZipMember *member;
    uint64_t taken; /* of the stored bytes */
    uint8_t *input;
    size_t input_size;
} Inflater;

static void clear_inflater(Inflater *inflater)
{
    inflateEnd(&inflater->stream);
    g_free(inflater->input);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Inflater, clear_inflater)

static bool start_inflater(Inflater *inflater, size_t input_size, GError **error)
{
    inflater->input = g_malloc(input_size);
    inflater->input_size = input_size;
    return inflateInit2(&inflater->stream, -MAX_WBITS) == Z_OK ||
           mfs_fail_errno(error, ENOMEM, "cannot unpack %s", inflater->member->name);
}

static bool fail_inflating(const MfsZipMember *member, const char *cause, GError **error)
{
    return mfs_fail(error, MFS_ERROR_CHECKSUM, "%s: its compressed bytes are damaged (%s)",
                    member->name, cause ? cause : "they unpack to another size");
}

/* Inflates `size` bytes, or with `at_end` makes sure that the stream ends before that many. */
static bool pull(Inflater *inflater, void *buffer, size_t size, bool at_end, GError **error)
{
    z_stream *stream = &inflater->stream;
    const MfsData *stored = &inflater->member->stored;
    stream->next_out = buffer;
    stream->avail_out = size;
    int status = Z_OK;
    while (status == Z_OK && stream->avail_out > 0) {
        if (stream->avail_in == 0) {
            stream->next_in = inflater->input;
            stream->avail_in = MIN(inflater->input_size, stored->size - inflater->taken);
            if (!mfs_data_read(stored, inflater->taken, inflater->input, stream->avail_in, error))
                return false;
            inflater->taken += stream->avail_in;
        }
        status = inflate(stream, Z_NO_FLUSH);
    }
    bool is_right = at_end ? status == Z_STREAM_END && stream->avail_out == size
                           : status >= Z_OK && stream->avail_out == 0;
    return is_right || fail_inflating(inflater->member, stream->msg, error);
}

/* Without `to`, only checks the member, and that counts as progress. */
static bool inflate_whole(const MfsZipMember *member, const MfsData *to, GError **error)
{
    g_auto(Inflater) inflater = {.member = member};
    g_autofree uint8_t *piece = g_malloc(PIECE_BYTES);
    if (!start_inflater(&inflater, PIECE_BYTES, error))
        return false;
    uint32_t crc = 0;
    for (uint64_t at = 0; at < member->content.size; at += PIECE_BYTES) {
        size_t size = MIN(PIECE_BYTES, member->content.size - at);
        if (!pull(&inflater, piece, size, false, error) ||
            (to && !mfs_file_write(to->file, to->offset + at, piece, size, error)) ||
            !mfs_progress_advance(to ? 0 : size, error))
            return false;
        crc = crc32_gzip_refl(crc, piece, size);
    }
    return pull(&inflater, piece, 1, true, error) &&
           (crc == member->crc || member->lacks_crc ||
            fail_inflating(member, "they do not match their checksum", error));
}

bool mfs_zip_verify_deflated(const MfsZipMember *member, GError **error)
{
    return inflate_whole(member, NULL, error);
}

bool mfs_zip_read_start(const MfsZipMember *member, void *buffer, size_t size, GError **error)
{
    if (member->record.method == ZIP_STORED)
        return mfs_data_read(&member->stored, 0, buffer, size, error);
    g_auto(Inflater) inflater = {.member = member};
    return start_inflater(&inflater, START_BYTES, error) &&
           pull(&inflater, buffer, size, false, error);
}

static bool reserve(Inflated *inflated, GError **error)
{
    enum { BEST_RATIO = 1032 }; /* that deflate can reach */
    const MfsZipMember *member = inflated->member;
    if (member->content.size / BEST_RATIO > member->stored.size)
        return fail_inflating(member, NULL, error);
    MfsZipScratch *scratch = inflated->scratch;
    MFS_LOCK_SCOPE(&scratch->lock);
    if (!scratch->file && !(scratch->file = mfs_file_new_scratch(error)))
        return false;
    inflated->range = mfs_data_of_range(scratch->file, scratch->end, member->content.size);
    scratch->end += member->content.size;
    return mfs_file_truncate(scratch->file, scratch->end, error);
}

static bool fill(Inflated *inflated, MfsData *range, GError **error)
{
    MFS_LOCK_SCOPE(&inflated->lock);
    if (!inflated->is_filled)
        inflated->is_filled = (inflated->range.file || reserve(inflated, error)) &&
                              inflate_whole(inflated->member, &inflated->range, error);
    *range = inflated->range;
    return inflated->is_filled;
}

static bool read_inflated(void *inflated, uint64_t offset, void *buffer, size_t size,
                          GError **error)
{
    MfsData range;
    return fill(inflated, &range, error) && mfs_data_read(&range, offset, buffer, size, error);
}

bool mfs_zip_unpack(const MfsZipMember *member, MfsData *range, GError **error)
{
    *range = member->content;
    return member->record.method == ZIP_STORED || fill(member->content.source, range, error);
}

MfsData mfs_zip_inflated(MfsZipScratch *scratch, const MfsZipMember *member)
{
    static const MfsDecoder decoder = {.read = read_inflated};
    Inflated *inflated = g_new(Inflated, 1);
    *inflated = (Inflated){scratch, member, PTHREAD_MUTEX_INITIALIZER};
    g_ptr_array_add(scratch->members, inflated);
    return (MfsData){.size = member->content.size, .decoder = &decoder, .source = inflated};
}

MfsZipScratch *mfs_zip_scratch_new(void)
{
    MfsZipScratch *scratch = g_new(MfsZipScratch, 1);
    *scratch = (MfsZipScratch){g_ptr_array_new_with_free_func(g_free), PTHREAD_MUTEX_INITIALIZER};
    return scratch;
}

void mfs_zip_scratch_free(MfsZipScratch *scratch)
{
    g_ptr_array_unref(scratch->members);
    mfs_file_unref(scratch->file);
    g_free(scratch);
}

typedef struct {
    z_stream stream;
    MfsData *out; /* grows */
} Deflater;

/* NULL `bytes` end the stream. */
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

bool mfs_zip_deflate(const MfsData *content, MfsData *stored, GError **error)
{
    Deflater deflater = {.out = stored};
    if (deflateInit2(&deflater.stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, -MAX_WBITS, MAX_MEM_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return mfs_fail_errno(error, ENOMEM, "cannot compress %s", mfs_file_name(stored->file));
    stored->size = 0;
    bool done = mfs_data_stream(content, deflate_piece, &deflater, error) &&
                deflate_piece(&deflater, NULL, 0, error);
    deflateEnd(&deflater.stream);
    return done;
}
