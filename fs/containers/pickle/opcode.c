#include "opcode.h"

#include <string.h>

enum { FIRST_READ_BYTES = 64 << 10 };

typedef enum { FIXED, COUNTED, LINES } Encoding;

#define LITERAL(type, encoding, size)                                                              \
    {                                                                                              \
        PICKLE_LITERAL, MFS_PICKLE_##type, 0, encoding, size                                       \
    }
#define COLLECT(type, operands)                                                                    \
    {                                                                                              \
        PICKLE_COLLECT, MFS_PICKLE_##type, operands                                                \
    }

static const struct {
    MfsPickleOperation operation;
    MfsPickleType type;
    int operands;
    Encoding encoding;
    size_t size; /* of the argument, of its length, or in lines */
} opcodes[256] = {
    [0x80] = {PICKLE_PROTO, .size = 1},
    [0x95] = {PICKLE_FRAME, .size = 8},
    ['.'] = {PICKLE_STOP, .operands = 1},
    ['('] = {PICKLE_MARK},
    ['0'] = {PICKLE_POP, .operands = 1},
    ['1'] = {PICKLE_POP_MARK, .operands = PICKLE_TO_MARK},
    ['q'] = {PICKLE_PUT, .size = 1},
    ['r'] = {PICKLE_PUT, .size = 4},
    [0x94] = {PICKLE_MEMOIZE},
    ['h'] = {PICKLE_GET, .size = 1},
    ['j'] = {PICKLE_GET, .size = 4},
    ['N'] = LITERAL(NONE, FIXED, 0),
    [0x88] = LITERAL(BOOLEAN, FIXED, 0),   /* NEWTRUE */
    [0x89] = LITERAL(BOOLEAN, FIXED, 0),   /* NEWFALSE */
    ['K'] = LITERAL(INTEGER, FIXED, 1),    /* BININT1 */
    ['M'] = LITERAL(INTEGER, FIXED, 2),    /* BININT2 */
    ['J'] = LITERAL(INTEGER, FIXED, 4),    /* BININT */
    ['I'] = LITERAL(INTEGER, LINES, 1),    /* INT, for Python 2's int past 32 bits */
    [0x8a] = LITERAL(INTEGER, COUNTED, 1), /* LONG1 */
    [0x8b] = LITERAL(INTEGER, COUNTED, 4), /* LONG4 */
    ['G'] = LITERAL(FLOAT, FIXED, 8),      /* BINFLOAT */
    ['U'] = LITERAL(STRING, COUNTED, 1),   /* SHORT_BINSTRING */
    ['T'] = LITERAL(STRING, COUNTED, 4),   /* BINSTRING */
    [0x8c] = LITERAL(STRING, COUNTED, 1),  /* SHORT_BINUNICODE */
    ['X'] = LITERAL(STRING, COUNTED, 4),   /* BINUNICODE */
    [0x8d] = LITERAL(STRING, COUNTED, 8),  /* BINUNICODE8 */
    ['C'] = LITERAL(BYTES, COUNTED, 1),    /* SHORT_BINBYTES */
    ['B'] = LITERAL(BYTES, COUNTED, 4),    /* BINBYTES */
    [0x8e] = LITERAL(BYTES, COUNTED, 8),   /* BINBYTES8 */
    [0x96] = LITERAL(BYTES, COUNTED, 8),   /* BYTEARRAY8 */
    ['c'] = LITERAL(GLOBAL, LINES, 2),
    [0x93] = {PICKLE_STACK_GLOBAL, MFS_PICKLE_GLOBAL, 2},
    [')'] = COLLECT(TUPLE, 0),
    [0x85] = COLLECT(TUPLE, 1),
    [0x86] = COLLECT(TUPLE, 2),
    [0x87] = COLLECT(TUPLE, 3),
    ['t'] = COLLECT(TUPLE, PICKLE_TO_MARK),
    [']'] = COLLECT(LIST, 0),
    ['}'] = COLLECT(DICT, 0),
    [0x8f] = COLLECT(LIST, 0),               /* EMPTY_SET */
    [0x91] = COLLECT(TUPLE, PICKLE_TO_MARK), /* FROZENSET, which cannot grow either */
    ['Q'] = COLLECT(PERSISTENT, 1),          /* BINPERSID */
    ['a'] = {PICKLE_APPEND, .operands = 1},
    ['e'] = {PICKLE_APPEND, .operands = PICKLE_TO_MARK},
    [0x90] = {PICKLE_APPEND, .operands = PICKLE_TO_MARK}, /* ADDITEMS */
    ['s'] = {PICKLE_SETITEM, .operands = 2},
    ['u'] = {PICKLE_SETITEM, .operands = PICKLE_TO_MARK},
    ['R'] = {PICKLE_CALL, MFS_PICKLE_OBJECT, 2},  /* REDUCE */
    [0x81] = {PICKLE_CALL, MFS_PICKLE_OBJECT, 2}, /* NEWOBJ */
    [0x92] = {PICKLE_CALL, MFS_PICKLE_OBJECT, 3}, /* NEWOBJ_EX */
    ['o'] = {PICKLE_OBJ, MFS_PICKLE_OBJECT, PICKLE_TO_MARK},
    ['b'] = {PICKLE_BUILD, .operands = 1},
};

/* More than is left, if a newline is missing. */
static uint64_t size_of_lines(const MfsCursor *in, size_t lines)
{
    size_t size = 0;
    for (; lines > 0; lines--) {
        const uint8_t *end = memchr(in->at + size, '\n', in->left - size);
        if (!end)
            return in->left + 1;
        size = (size_t)(end - in->at) + 1;
    }
    return size;
}

MfsPickleOpcode mfs_pickle_next_opcode(MfsCursor *in)
{
    uint8_t code = mfs_cursor_uint(in, 1);
    uint64_t size = opcodes[code].size;
    if (opcodes[code].encoding == COUNTED)
        size = mfs_cursor_uint(in, size);
    else if (opcodes[code].encoding == LINES)
        size = size_of_lines(in, size);
    const uint8_t *argument = mfs_cursor_take(in, size);
    return (MfsPickleOpcode){code, opcodes[code].operation, opcodes[code].type,
                             opcodes[code].operands, mfs_cursor(argument, argument ? size : 0)};
}

/* Sets `*size` to that of the pickle, or to 0 if it goes on past `bytes`. */
static bool measure(const GByteArray *bytes, size_t *size, GError **error)
{
    MfsCursor in = mfs_cursor(bytes->data, bytes->len);
    for (size_t count = 0; count < MFS_PICKLE_MAX_OPCODES; count++) {
        MfsPickleOpcode opcode = mfs_pickle_next_opcode(&in);
        *size = in.failed ? 0 : bytes->len - in.left;
        if (in.failed || opcode.operation == PICKLE_STOP)
            return true;
        if (opcode.operation == PICKLE_UNKNOWN)
            return mfs_damaged(error,
                               "the pickle is damaged, or not of protocol 2 to 5: it has the "
                               "opcode 0x%02x at byte %zu",
                               opcode.code, *size - 1);
    }
    return mfs_fail(error, MFS_ERROR_LIMIT, "the pickle has more than the limit of %d opcodes",
                    MFS_PICKLE_MAX_OPCODES);
}

static bool check_can_go_on(size_t loaded, uint64_t available, GError **error)
{
    if (loaded == available)
        return mfs_damaged(error, "the pickle is cut off; fetch the file again");
    return loaded < MFS_PICKLE_MAX_BYTES ||
           mfs_fail(error, MFS_ERROR_LIMIT, "the pickle is longer than the limit of %d bytes",
                    MFS_PICKLE_MAX_BYTES);
}

/* Only its opcodes tell where a pickle ends, so ever more is read until they do. */
GBytes *mfs_pickle_load_bytes(const MfsData *data, uint64_t offset, GError **error)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    uint64_t available = data->size - MIN(offset, data->size);
    size_t size = 0;
    while (size == 0) {
        size_t had = bytes->len;
        if (!check_can_go_on(had, available, error))
            return NULL;
        g_byte_array_set_size(bytes, MIN(available, MAX(FIRST_READ_BYTES, 2 * had)));
        if (!mfs_data_read(data, offset + had, bytes->data + had, bytes->len - had, error) ||
            !measure(bytes, &size, error))
            return NULL;
    }
    return g_bytes_new_take(g_realloc(g_byte_array_steal(bytes, NULL), size), size);
}
