#include "modelfs/containers/protobuf/splice.h"

#include <criterion/criterion.h>

#define BYTES(literal) g_bytes_new_static(literal, sizeof(literal) - 1)

/* 1: 7, 2: {1: "w", 3: {1: "b"}, 4: 1}, 5: "z". The length of field 3 is padded. */
#define NESTED "\x08\x07\x12\x0b\x0a\x01w\x1a\x83\x00\x0a\x01\x62\x20\x01\x2a\x01z"

static MfsProtoField find(MfsProtoReader *reader, const MfsProtoField *message, uint32_t number)
{
    MfsProtoWalk walk = mfs_proto_walk(reader, message, NULL);
    MfsProtoField field;
    cr_assert(mfs_proto_next_numbered(&walk, number, &field));
    return field;
}

static void assert_gives(MfsProtoSplice *splice, GBytes *given)
{
    g_autoptr(GBytes) expected = given;
    g_autoptr(GBytes) loaded = mfs_proto_splice_load(splice, NULL);
    cr_assert(g_bytes_equal(loaded, expected));
    g_autoptr(MfsFile) file = mfs_file_new_scratch(NULL);
    cr_assert(mfs_proto_splice_write(splice, file, NULL));
    g_autoptr(GBytes) written = mfs_file_load(file, 0, mfs_file_size(file), NULL);
    cr_assert(g_bytes_equal(written, expected));
}

Test(protobuf, enclosing_lengths_follow_and_all_else_keeps_its_bytes)
{
    g_autoptr(GBytes) message = BYTES(NESTED);
    g_autoptr(MfsProtoReader) reader = mfs_proto_reader_new(mfs_data_of_bytes(message), "m", NULL);
    g_autoptr(MfsProtoSplice) splice = mfs_proto_splice_new(mfs_data_of_bytes(message));
    MfsProtoField outer = find(reader, NULL, 2);
    MfsProtoField inner = find(reader, &outer, 3);
    MfsProtoField leaf = find(reader, &inner, 1);
    MfsProtoField name = find(reader, &outer, 1);
    assert_gives(splice, BYTES(NESTED));
    mfs_proto_splice_set(splice, &leaf, "x", 1);
    assert_gives(splice, BYTES("\x08\x07\x12\x0b\x0a\x01w\x1a\x83\x00\x0a\x01x\x20\x01\x2a\x01z"));
    mfs_proto_splice_set(splice, &leaf, "xyz", 3);
    mfs_proto_splice_remove(splice, &name);
    assert_gives(splice, BYTES("\x08\x07\x12\x09\x1a\x05\x0a\x03xyz\x20\x01\x2a\x01z"));
    inner.number = 6;
    mfs_proto_splice_set(splice, &inner, "", 0);
    assert_gives(splice, BYTES("\x08\x07\x12\x04\x32\x00\x20\x01\x2a\x01z"));
}

/* 1: {1: "w", 2: `payload` zeros}, as a sparse file. */
static MfsFile *large_message(uint64_t payload)
{
    g_autoptr(GString) inner = g_string_new("\x0a\x01w");
    mfs_wire_append_head(inner, 2, payload);
    g_autoptr(GString) head = g_string_new(NULL);
    mfs_wire_append_head(head, 1, inner->len + payload);
    g_string_append_len(head, inner->str, (gssize)inner->len);
    MfsFile *file = mfs_file_new_scratch(NULL);
    cr_assert(mfs_file_write(file, 0, head->str, head->len, NULL));
    cr_assert(mfs_file_truncate(file, head->len + payload, NULL));
    return file;
}

Test(protobuf, a_large_payload_stays_a_range_of_its_file_up_to_the_limit)
{
    g_autoptr(MfsFile) file = large_message(INT32_MAX - 16);
    g_autoptr(MfsProtoReader) reader = mfs_proto_reader_new(mfs_data_of_file(file), "m", NULL);
    g_autoptr(MfsProtoSplice) splice = mfs_proto_splice_new(mfs_data_of_file(file));
    MfsProtoField outer = find(reader, NULL, 1);
    MfsProtoField name = find(reader, &outer, 1);
    mfs_proto_splice_set(splice, &name, "w2", 2);
    g_autoptr(GArray) pieces = mfs_proto_splice_pieces(splice, NULL);
    const MfsProtoPiece *last = &g_array_index(pieces, MfsProtoPiece, pieces->len - 1);
    cr_assert(last->data.file == file && last->offset == name.end);
    cr_assert_eq(last->offset + last->size, mfs_file_size(file));

    g_autoptr(GError) error = NULL;
    mfs_proto_splice_set(splice, &name, "w23", 3);
    cr_assert_null(mfs_proto_splice_pieces(splice, &error));
    cr_assert_str_eq(error->message, "it would pass the limit of 2 GiB of protobuf");
}

Test(protobuf, a_copied_payload_lands_behind_the_new_bytes)
{
    g_autoptr(MfsFile) file = large_message(1 << 20);
    cr_assert(mfs_file_write(file, mfs_file_size(file) - 3, "end", 3, NULL));
    g_autoptr(MfsProtoReader) reader = mfs_proto_reader_new(mfs_data_of_file(file), "m", NULL);
    g_autoptr(MfsProtoSplice) splice = mfs_proto_splice_new(mfs_data_of_file(file));
    MfsProtoField outer = find(reader, NULL, 1);
    MfsProtoField name = find(reader, &outer, 1);
    mfs_proto_splice_set(splice, &name, "kernel", 6);
    GBytes *expected = mfs_proto_splice_load(splice, NULL);
    cr_assert_eq(g_bytes_get_size(expected), mfs_file_size(file) + 5);
    assert_gives(splice, expected);
}

Test(protobuf, a_field_may_not_pass_the_end_of_its_message)
{
    g_autoptr(GBytes) message = BYTES("\x0a\x02\x0a\x02\x08\x01");
    g_autoptr(MfsProtoReader) reader = mfs_proto_reader_new(mfs_data_of_bytes(message), "m", NULL);
    MfsProtoField outer = find(reader, NULL, 1);
    g_autoptr(GError) error = NULL;
    MfsProtoWalk walk = mfs_proto_walk(reader, &outer, &error);
    cr_assert(!mfs_proto_next(&walk, &(MfsProtoField){0}) && walk.failed);
    cr_assert_str_eq(error->message, "m is cut off or damaged");
}
