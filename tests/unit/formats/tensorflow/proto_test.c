#include "modelfs/containers/protobuf/unpack.h"

#include "modelfs/base/limits.h"

#include <criterion/criterion.h>
#include <tensorflow.pb-c.h>

#define UNPACK(pool, type, literal, error)                                                         \
    mfs_proto_unpack(pool, &(type), literal, sizeof(literal) - 1, error)

static void assert_error(const GError *error, MfsErrorCode code, const char *message)
{
    cr_assert(g_error_matches(error, MFS_ERROR, (int)code));
    cr_assert_str_eq(error->message, message);
}

static void wrap(GByteArray *message, uint8_t tag)
{
    uint8_t head[8] = {tag};
    guint size = 1;
    for (guint rest = message->len; size == 1 || rest > 0; rest >>= 7)
        head[size++] = (uint8_t)((rest & 0x7f) | (rest > 0x7f ? 0x80 : 0));
    g_byte_array_prepend(message, head, size);
}

/* A variable whose replica has a replica, and so on. */
static GByteArray *nest(int depth)
{
    GByteArray *message = g_byte_array_new();
    for (int i = 1; i < depth; i++)
        wrap(message, 0x42);
    return message;
}

Test(proto, unknown_fields_and_explicit_defaults_survive_an_edit)
{
    g_autoptr(MfsPool) pool = mfs_pool_new(MFS_POOL_FOR_EDITING);
    Tf__Node *node = UNPACK(pool, tf__node__descriptor, "\x0a\x01w\x22\x03gpu\x12\x00", NULL);
    cr_assert_str_eq(node->name, "w");
    node->name = mfs_arena_printf(pool->arena, "v%d", 2);
    ProtobufCBinaryData packed;
    cr_assert(mfs_proto_pack(pool, node, &packed, NULL));
    cr_assert_eq(packed.len, 11);
    cr_assert_arr_eq(packed.data, "\x0a\x02v2\x12\x00\x22\x03gpu", packed.len);
}

Test(proto, nesting_is_limited)
{
    g_autoptr(MfsPool) pool = mfs_pool_new(MFS_POOL_FOR_READING);
    const ProtobufCMessageDescriptor *type = &tf__saved_variable__descriptor;
    g_autoptr(GByteArray) deepest = nest(MFS_MAX_NESTING);
    cr_assert(mfs_proto_unpack(pool, type, deepest->data, deepest->len, NULL));
    const int depths[] = {MFS_MAX_NESTING + 1, 30000};
    for (size_t i = 0; i < G_N_ELEMENTS(depths); i++) {
        g_autoptr(GByteArray) deeper = nest(depths[i]);
        g_autoptr(GError) error = NULL;
        cr_assert_null(mfs_proto_unpack(pool, type, deeper->data, deeper->len, &error));
        assert_error(error, MFS_ERROR_LIMIT, "protobuf nested deeper than the limit of 200");
    }
}

/* Each is two bytes on the wire, and over a hundred unpacked. */
static GByteArray *empty_objects(int count)
{
    GByteArray *message = g_byte_array_new();
    for (int i = 0; i < count; i++)
        g_byte_array_append(message, (const uint8_t *)"\x0a", 2);
    return message;
}

Test(proto, a_swarm_of_empty_messages_is_refused)
{
    g_autoptr(MfsPool) pool = mfs_pool_new(MFS_POOL_FOR_READING);
    g_autoptr(GByteArray) swarm = empty_objects(1000000);
    g_autoptr(GError) error = NULL;
    cr_assert_null(
        mfs_proto_unpack(pool, &tf__object_graph__descriptor, swarm->data, swarm->len, &error));
    assert_error(error, MFS_ERROR_LIMIT,
                 "a protobuf message has more parts than the limit on memory allows");
}

Test(proto, the_budget_is_for_the_whole_pool_until_it_is_reset)
{
    g_autoptr(MfsPool) pool = mfs_pool_new(MFS_POOL_FOR_READING);
    g_autoptr(GByteArray) swarm = empty_objects(50000);
    const ProtobufCMessageDescriptor *type = &tf__object_graph__descriptor;
    int unpacked = 0;
    while (unpacked < 20 && mfs_proto_unpack(pool, type, swarm->data, swarm->len, NULL))
        unpacked++;
    cr_assert(unpacked >= 1 && unpacked < 20, "%d were unpacked", unpacked);
    mfs_pool_reset(pool);
    cr_assert(mfs_proto_unpack(pool, type, swarm->data, swarm->len, NULL));
}

Test(proto, malformed_messages_are_damage)
{
    const char *const messages[] = {
        "\x0a\x05w",                /* cut off */
        "\x0a\xff\xff\xff\xff\x7f", /* a huge length */
        "\x0b\x0c",                 /* a group */
        "\x08\x01",                 /* a number for a name */
        "\x02\x01w",                /* field 0 */
        "\x80",                     /* half a tag */
    };
    g_autoptr(MfsPool) pool = mfs_pool_new(MFS_POOL_FOR_READING);
    for (size_t i = 0; i < G_N_ELEMENTS(messages); i++) {
        g_autoptr(GError) error = NULL;
        cr_assert_null(mfs_proto_unpack(pool, &tf__node__descriptor, messages[i],
                                        strlen(messages[i]), &error));
        assert_error(error, MFS_ERROR_DAMAGED, "a protobuf message (Node) is malformed or cut off");
    }
}

Test(proto, what_would_be_packed_differently_is_read_but_not_edited)
{
    g_autoptr(MfsPool) reading = mfs_pool_new(MFS_POOL_FOR_READING);
    g_autoptr(MfsPool) editing = mfs_pool_new(MFS_POOL_FOR_EDITING);
    g_autoptr(GError) twice = NULL;
    cr_assert(UNPACK(reading, tf__meta_graph__descriptor, "\x1a\x02\x28\x01\x1a\x00", NULL));
    cr_assert_null(UNPACK(editing, tf__meta_graph__descriptor, "\x1a\x02\x28\x01\x1a\x00", &twice));
    assert_error(twice, MFS_ERROR_REFUSED,
                 "the protobuf field 'saver' is stored twice, which an edit would not preserve; "
                 "load the model in its framework and save it again");
    g_autoptr(GError) nul = NULL;
    cr_assert(UNPACK(reading, tf__node__descriptor, "\x0a\x03w\0w", NULL));
    cr_assert_null(UNPACK(editing, tf__node__descriptor, "\x0a\x03w\0w", &nul));
    cr_assert(g_str_has_prefix(nul->message, "the protobuf field 'name' holds a NUL"));
}
