#include "modelfs/containers/protobuf/unpack.h"

#include "modelfs/base/limits.h"
#include "modelfs/containers/protobuf/wire.h"

#include <stdalign.h>
#include <string.h>

#define BLOCK_SIZE ((size_t)64 << 10)

/*
 * Two bytes on the wire can be an empty message that takes hundreds in memory. What a pool's
 * structures may take, beside the text in them, is bounded by its input and also absolutely.
 */
#define FREE_OVERHEAD ((uint64_t)16 << 20)
#define OVERHEAD_PER_BYTE 32
#define MAX_OVERHEAD ((uint64_t)768 << 20)

typedef struct Owned {
    void *object;
    GDestroyNotify destroy;
    struct Owned *next;
} Owned;

struct MfsPool {
    Owned *owned;
    MfsPoolUse use;
    GPtrArray *blocks; /* the first is kept by a reset */
    uint8_t *next;
    size_t room;
    uint64_t input;
    uint64_t overhead;
};

MfsPool *mfs_pool_new(MfsPoolUse use)
{
    MfsPool *pool = g_new0(MfsPool, 1);
    pool->use = use;
    pool->blocks = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(pool->blocks, g_malloc(BLOCK_SIZE));
    mfs_pool_reset(pool);
    return pool;
}

void mfs_pool_reset(MfsPool *pool)
{
    for (; pool->owned; pool->owned = pool->owned->next)
        pool->owned->destroy(pool->owned->object);
    g_ptr_array_set_size(pool->blocks, 1);
    pool->next = pool->blocks->pdata[0];
    pool->room = BLOCK_SIZE;
    pool->input = pool->overhead = 0;
}

void mfs_pool_free(MfsPool *pool)
{
    if (!pool)
        return;
    mfs_pool_reset(pool);
    g_ptr_array_unref(pool->blocks);
    g_free(pool);
}

static void *add_block(MfsPool *pool, void *block)
{
    g_ptr_array_add(pool->blocks, block);
    return block;
}

void *mfs_pool_alloc(MfsPool *pool, size_t size)
{
    if (size > BLOCK_SIZE / 8)
        return add_block(pool, g_malloc0(size));
    size = (size + alignof(uint64_t) - 1) & ~(alignof(uint64_t) - 1);
    if (size > pool->room) {
        pool->next = add_block(pool, g_malloc(BLOCK_SIZE));
        pool->room = BLOCK_SIZE;
    }
    void *memory = memset(pool->next, 0, size);
    pool->next += size;
    pool->room -= size;
    return memory;
}

char *mfs_pool_printf(MfsPool *pool, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return add_block(pool, text);
}

ProtobufCBinaryData mfs_pool_bytes(MfsPool *pool, const void *bytes, size_t size)
{
    ProtobufCBinaryData copy = {size, mfs_pool_alloc(pool, size + 1)};
    if (size > 0)
        memcpy(copy.data, bytes, size);
    return copy;
}

void *mfs_pool_own(MfsPool *pool, void *object, GDestroyNotify destroy)
{
    Owned *owned = mfs_pool_alloc(pool, sizeof *owned);
    *owned = (Owned){object, destroy, pool->owned};
    pool->owned = owned;
    return object;
}

void *mfs_pool_append(MfsPool *pool, const void *array, size_t count, void *item)
{
    void **longer = mfs_pool_alloc(pool, (count + 1) * sizeof(void *));
    if (count > 0)
        memcpy((void *)longer, array, count * sizeof(void *));
    longer[count] = item;
    return (void *)longer;
}

void *mfs_proto_new(MfsPool *pool, const ProtobufCMessageDescriptor *type)
{
    void *message = mfs_pool_alloc(pool, type->sizeof_message);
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

/* protobuf-c cuts a string at a NUL, and does not merge a repeated message as TensorFlow does. */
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
                               "load the model in TensorFlow and save it again",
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
    return mfs_pool_alloc(pool, size + 1);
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
