/*
 * Mutates one field deep inside a protobuf message, and corrects the lengths around it. Blind
 * mutation that changes a size would nearly always be refused at the outermost length.
 */
#include "fuzz.h"

#include "modelfs/base/encode.h"

#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t max_size, unsigned seed);

enum { MAX_DEPTH = 16, MAX_GROWTH = 64 };

static bool one_in(GRand *dice, int sides)
{
    return g_rand_int_range(dice, 0, sides) == 0;
}

/* Large fields are likelier, but not in proportion, or graphs would leave no turn to the rest. */
static bool pick_field(GRand *dice, const GString *message, FuzzField *picked)
{
    MfsCursor cursor = mfs_cursor(message->str, message->len);
    int total = 0;
    for (FuzzField field; fuzz_next_field(&cursor, &field);) {
        int weight = 1 << (g_bit_storage(field.size) / 2);
        total += weight;
        if (g_rand_int_range(dice, 0, total) < weight)
            *picked = field;
    }
    return total > 0 && !cursor.failed;
}

static void mutate_bytes(GString *text)
{
    size_t size = text->len;
    g_string_set_size(text, size + MAX_GROWTH);
    g_string_truncate(text, LLVMFuzzerMutate((uint8_t *)text->str, size, text->len));
}

static uint64_t telling_number(GRand *dice)
{
    if (!one_in(dice, 3))
        return (uint64_t)g_rand_int_range(dice, -1, one_in(dice, 2) ? 8 : 64);
    return (UINT64_C(1) << g_rand_int_range(dice, 0, 64)) - one_in(dice, 2);
}

static void mutate(GRand *dice, GString *message, int depth);

/* What takes the place of `field`: nothing, or a changed one, perhaps after the original. */
static void append_successor(GRand *dice, const FuzzField *field, int depth, GString *out)
{
    if (depth > 0 && one_in(dice, 20))
        return;
    if (depth > 0 && one_in(dice, 20))
        g_string_append_len(out, (const char *)field->start,
                            field->value + field->size - field->start);
    g_autoptr(GString) value = g_string_new_len((const char *)field->value, (gssize)field->size);
    uint64_t type = field->tag & 7;
    mfs_encode_varint(out,
                      one_in(dice, 40) ? g_rand_int_range(dice, 1, 16) << 3 | type : field->tag);
    if (type == 0) {
        mfs_encode_varint(g_string_truncate(value, 0), telling_number(dice));
    } else if (type == 2) {
        mutate(dice, value, depth + 1);
        mfs_encode_varint(out, value->len);
    } else {
        LLVMFuzzerMutate((uint8_t *)value->str, value->len, value->len);
    }
    g_string_append_len(out, value->str, (gssize)value->len);
}

static void mutate(GRand *dice, GString *message, int depth)
{
    FuzzField field = {0};
    if (depth == MAX_DEPTH || one_in(dice, 30) || !pick_field(dice, message, &field)) {
        mutate_bytes(message);
        return;
    }
    g_autoptr(GString) successor = g_string_new(NULL);
    append_successor(dice, &field, depth, successor);
    gssize at = (const char *)field.start - message->str;
    g_string_erase(message, at, field.value + field.size - field.start);
    g_string_insert_len(message, at, successor->str, (gssize)successor->len);
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t max_size, unsigned seed)
{
    if (!fuzz_takes_messages())
        return LLVMFuzzerMutate(bytes, size, max_size);
    g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
    g_autoptr(GString) message = g_string_new_len((const char *)bytes, (gssize)size);
    mutate(dice, message, 0);
    size = MIN(message->len, max_size);
    memcpy(bytes, message->str, size);
    return size;
}
