#include "modelfs/containers/protobuf/unpack.h"

#include "modelfs/base/limits.h"
#include "modelfs/containers/protobuf/wire.h"

#include <string.h>

/*
 * Two bytes on the wire can be an empty message that takes hundreds in memory. What a pool's
 * structures may take, beside the text in them, is bounded by its input and also absolutely.
 */
#define FREE_OVERHEAD ((uint64_t)16 << 20)
#define OVERHEAD_PER_BYTE 32
#define MAX_OVERHEAD ((uint64_t)768 << 20)

MfsPool *mfs_pool_new(MfsPoolUse use)
{
    MfsPool *pool = g_new(MfsPool, 1);
    *pool = (MfsPool){mfs_arena_new(), use};
    return pool;
}

void mfs_pool_reset(MfsPool *pool)
{
    mfs_arena_reset(pool->arena);
    pool->input = pool->overhead = 0;
}

void mfs_pool_free(MfsPool *pool)
{
    if (!pool)
        return;
    mfs_arena_free(pool->arena);
    g_free(pool);
}

ProtobufCBinaryData mfs_pool_bytes(MfsPool *pool, const void *bytes, size_t size)
{
    return (ProtobufCBinaryData){size, (uint8_t *)mfs_arena_copy(pool->arena, bytes, size)};
}

void *mfs_pool_append(MfsPool *pool, const void *array, size_t count, void *item)
{
    void **longer = mfs_arena_alloc(pool->arena, (count + 1) * sizeof(void *));
    if (count > 0)
        memcpy((void *)longer, array, count * sizeof(void *));
    longer[count] = item;
    return (void *)longer;
}

void *mfs_proto_new(MfsPool *pool, const ProtobufCMessageDescriptor *type)
{
    void *message = mfs_arena_alloc(pool->arena, type->sizeof_message);
    protobuf_c_message_init(type, message);
    return message;
}

static bool check_size(uint64_t size, GError **error)
{
    return size <= MFS_MAX_PROTOBUF_BYTES ||
           mfs_fail(error, MFS_ERROR_LIMIT, "more than the limit of 2 GiB of protobuf");
}

static bool malformed(const ProtobufCMessageDescriptor *type, GError **error)
{
    return mfs_damaged(error, "a protobuf message (%s) is malformed or cut off", type->short_name);
}

static bool charge(MfsPool *pool, uint64_t overhead, GError **error)
{
    pool->overhead += overhead;
    if (pool->overhead <= MIN(FREE_OVERHEAD + OVERHEAD_PER_BYTE * pool->input, MAX_OVERHEAD))
        return true;
    return mfs_fail(error, MFS_ERROR_LIMIT,
                    "a protobuf message has more parts than the limit on memory allows");
}

/* protobuf-c cuts a string at a NUL, and loses fields when it merges a message stored twice. */
static bool check_lossless(const ProtobufCFieldDescriptor *known, MfsCursor content, bool is_again,
                           GError **error)
{
    const char *flaw = NULL;
    if (is_again && known->label != PROTOBUF_C_LABEL_REPEATED)
        flaw = "is stored twice";
    else if (known->type == PROTOBUF_C_TYPE_STRING && memchr(content.at, 0, content.left))
        flaw = "holds a NUL";
    return !flaw || mfs_refuse(error,
                               "the protobuf field '%s' %s, which an edit would not preserve; "
                               "load the model in its framework and save it again",
                               known->name, flaw);
}

/* A field takes a place in an array. protobuf-c also notes it: the first few on the stack. */
static uint64_t field_overhead(size_t position, bool is_known)
{
    const size_t noted_on_stack = 16;
    const uint64_t note = 64;
    return sizeof(ProtobufCBinaryData) + (is_known ? 0 : sizeof(ProtobufCMessageUnknownField)) +
           (position < noted_on_stack ? 0 : note);
}

/* Finds beforehand what protobuf-c would not survive: it bounds neither depth nor memory. */
static bool scan(MfsPool *pool, const ProtobufCMessageDescriptor *type, MfsCursor message,
                 int depth, GError **error)
{
    if (depth > MFS_MAX_NESTING)
        return mfs_fail(error, MFS_ERROR_LIMIT, "protobuf nested deeper than the limit of %d",
                        MFS_MAX_NESTING);
    uint64_t seen = 0; /* no message of ours has 64 fields */
    pool->overhead += type->sizeof_message;
    size_t position = 0;
    for (MfsWireField field; mfs_wire_next(&message, &field); position++) {
        const ProtobufCFieldDescriptor *known =
            protobuf_c_message_descriptor_get_field(type, field.number);
        if (!charge(pool, field_overhead(position, known != NULL), error))
            return false;
        if (!known || field.type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
            continue;
        uint64_t bit = UINT64_C(1) << (known - type->fields);
        if (pool->use == MFS_POOL_FOR_EDITING &&
            !check_lossless(known, field.content, seen & bit, error))
            return false;
        seen |= bit;
        if (known->type == PROTOBUF_C_TYPE_INT32 &&
            !charge(pool, field.content.left * sizeof(int32_t), error))
            return false;
        if (known->type == PROTOBUF_C_TYPE_MESSAGE &&
            !scan(pool, known->descriptor, field.content, depth + 1, error))
            return false;
    }
    return !message.failed || malformed(type, error);
}

/* The spare byte puts a NUL after every `bytes` field. */
static void *allocate(void *pool, size_t size)
{
    return mfs_arena_alloc(((MfsPool *)pool)->arena, size + 1);
}

static void keep(G_GNUC_UNUSED void *pool, G_GNUC_UNUSED void *memory)
{
}

void *mfs_proto_unpack(MfsPool *pool, const ProtobufCMessageDescriptor *type, const void *bytes,
                       size_t size, GError **error)
{
    pool->input += size;
    if (!check_size(size, error) || !scan(pool, type, mfs_cursor(bytes, size), 1, error))
        return NULL;
    ProtobufCAllocator allocator = {allocate, keep, pool};
    void *message = protobuf_c_message_unpack(type, &allocator, size, bytes);
    if (!message)
        malformed(type, error);
    return message;
}

void *mfs_proto_load(MfsPool *pool, const ProtobufCMessageDescriptor *type, MfsFile *file,
                     GError **error)
{
    uint64_t size = mfs_file_size(file);
    void *message = NULL;
    if (check_size(size, error)) {
        g_autoptr(GBytes) bytes = mfs_file_load(file, 0, size, error);
        if (!bytes)
            return NULL;
        message = mfs_proto_unpack(pool, type, g_bytes_get_data(bytes, NULL), size, error);
    }
    if (!message)
        g_prefix_error(error, "%s: ", mfs_file_name(file));
    return message;
}

bool mfs_proto_pack(MfsPool *pool, const void *message, ProtobufCBinaryData *packed, GError **error)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    if (!check_size(size, error))
        return false;
    uint8_t *bytes = allocate(pool, size);
    *packed = (ProtobufCBinaryData){protobuf_c_message_pack(message, bytes), bytes};
    return true;
}

const char *mfs_proto_text(ProtobufCBinaryData bytes)
{
    return bytes.len > 0 ? (const char *)bytes.data : "";
}

bool mfs_proto_equals(ProtobufCBinaryData bytes, const char *text)
{
    return bytes.len == strlen(text) && memcmp(mfs_proto_text(bytes), text, bytes.len) == 0;
}

ProtobufCBinaryData mfs_proto_borrow(GBytes *bytes)
{
    return (ProtobufCBinaryData){g_bytes_get_size(bytes), (uint8_t *)g_bytes_get_data(bytes, NULL)};
}
