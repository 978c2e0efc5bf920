/* The opcodes of a pickle, with the names that Python's pickletools gives them. */
#pragma once

#include "modelfs/base/cursor.h"
#include "modelfs/containers/pickle/pickle.h"

/* Opcodes that differ only in the width of their argument are one operation. */
typedef enum {
    PICKLE_UNKNOWN,
    PICKLE_PROTO,
    PICKLE_FRAME,
    PICKLE_STOP,
    PICKLE_MARK,
    PICKLE_POP,
    PICKLE_POP_MARK,
    PICKLE_PUT,
    PICKLE_MEMOIZE,
    PICKLE_GET,
    PICKLE_LITERAL, /* a value that has no items */
    PICKLE_STACK_GLOBAL,
    PICKLE_COLLECT, /* a container of the operands */
    PICKLE_APPEND,
    PICKLE_SETITEM,
    PICKLE_CALL,
    PICKLE_OBJ, /* a call whose arguments are in no tuple */
    PICKLE_BUILD,
} MfsPickleOperation;

#define PICKLE_TO_MARK (-1)

typedef struct {
    uint8_t code;
    MfsPickleOperation operation;
    MfsPickleType type; /* of the value that it makes */
    int operands;       /* that it takes off the stack, or PICKLE_TO_MARK */
    MfsCursor argument; /* less any length in front */
} MfsPickleOpcode;

/* Takes the next opcode. If the bytes end within it, `in` has failed. */
MfsPickleOpcode mfs_pickle_next_opcode(MfsCursor *in);
/* The bytes from `offset` to the first STOP, once all their opcodes are known and within limits. */
GBytes *mfs_pickle_load_bytes(const MfsData *data, uint64_t offset, GError **error);

/* What an opcode that writes or reads the memo was found to mean. */
typedef struct {
    uint32_t offset;
    uint32_t slot;
    const MfsPickleValue *value;
} MfsPickleMemoUse;
