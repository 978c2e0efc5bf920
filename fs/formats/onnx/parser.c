#include "parser.h"

#include <string.h>

enum { MAX_SPENT_MIB = 512, MOST_BYTES_PER_ESCAPE = 3 };

static bool can_spend(const MfsOnnxParser *parser, uint64_t more)
{
    return parser->spent + more <= (uint64_t)MAX_SPENT_MIB << 20 ||
           mfs_fail(parser->error, MFS_ERROR_LIMIT,
                    "its names and nodes take more memory than the limit of %d MiB", MAX_SPENT_MIB);
}

void *mfs_onnx_alloc(MfsOnnxParser *parser, size_t size)
{
    parser->spent += size;
    return mfs_catalogue_alloc(parser->model->catalogue, size);
}

const MfsProtoField *mfs_onnx_keep(MfsOnnxParser *parser, const MfsProtoField *field)
{
    return memcpy(mfs_onnx_alloc(parser, sizeof *field), field, sizeof *field);
}

MfsProtoWalk mfs_onnx_walk(MfsOnnxParser *parser, const MfsProtoField *message)
{
    return mfs_proto_walk(parser->reader, message, parser->error);
}

bool mfs_onnx_next(MfsOnnxParser *parser, MfsProtoWalk *walk, MfsProtoField *field)
{
    walk->failed = walk->failed || !can_spend(parser, 0);
    return mfs_proto_next(walk, field);
}

const char *mfs_onnx_text(MfsOnnxParser *parser, const MfsProtoField *field)
{
    uint64_t size = mfs_proto_content_size(field);
    /* The text is escaped in one place and then copied to another. */
    if (!can_spend(parser, size * 2 * MOST_BYTES_PER_ESCAPE))
        return NULL;
    const uint8_t *bytes = mfs_proto_peek(parser->reader, field, parser->error);
    if (!bytes)
        return NULL;
    const char *text = mfs_catalogue_key(parser->model->catalogue, (const char *)bytes, size);
    parser->spent += strlen(text) + 1;
    return text;
}

const char *mfs_onnx_text_in(MfsOnnxParser *parser, const MfsProtoField *message, uint32_t number)
{
    MfsProtoField field;
    if (!mfs_proto_find(parser->reader, message, number, &field, parser->error))
        return NULL;
    return field.number ? mfs_onnx_text(parser, &field) : "";
}

MfsData mfs_onnx_unreadable(MfsOnnxParser *parser, uint64_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *why = mfs_arena_vprintf(parser->model->catalogue->arena, format, arguments);
    va_end(arguments);
    parser->spent += strlen(why) + 1;
    return (MfsData){.size = size == MFS_SIZE_UNKNOWN ? 0 : size, .unreadable = why};
}
