/*
 * Reads a Python pickle, of protocol 2 to 5, as inert values. Nothing is imported or called: a
 * global is its name, and an object is a record of the call that would make it.
 *
 * One value can be reached by many paths, and can hold itself, so whoever walks must bound the
 * walk. Every accessor takes NULL, or a value of the wrong type, and then gives NULL or false.
 */
#pragma once

#include "modelfs/base/arena.h"
#include "modelfs/model/data.h"

#define MFS_PICKLE_MAX_BYTES (1 << 30)
#define MFS_PICKLE_MAX_OPCODES 16000000 /* which also bounds the stack and the memo */

typedef enum {
    MFS_PICKLE_NONE,
    MFS_PICKLE_BOOLEAN,     /* integer */
    MFS_PICKLE_INTEGER,     /* integer */
    MFS_PICKLE_FLOAT,       /* real */
    MFS_PICKLE_BIG_INTEGER, /* bytes, in two's complement and little-endian */
    MFS_PICKLE_STRING,      /* bytes: UTF-8, or a str of Python 2 */
    MFS_PICKLE_BYTES,       /* bytes */
    MFS_PICKLE_GLOBAL,      /* bytes: "module.name", with a NUL after it */
    /* These have items. */
    MFS_PICKLE_TUPLE, /* or a frozenset */
    MFS_PICKLE_LIST,  /* or a set */
    MFS_PICKLE_DICT,
    MFS_PICKLE_OBJECT,     /* has a call; items only if its class is a kind of dict or list */
    MFS_PICKLE_PERSISTENT, /* something stored outside the pickle; the one item is its id */
} MfsPickleType;

typedef struct MfsPickleValue MfsPickleValue;

/* Offsets in the pickle. */
typedef struct {
    uint32_t start, end;
} MfsPickleSpan;

typedef struct {
    const MfsPickleValue *key; /* NULL unless the item is of a dict */
    const MfsPickleValue *value;
    MfsPickleSpan span; /* the opcodes without which the item would not be there */
    MfsPickleSpan key_span;
} MfsPickleItem;

typedef struct {
    const MfsPickleValue *callee, *arguments;
    const MfsPickleValue *state; /* NULL if the object is given none */
} MfsPickleCall;

struct MfsPickleValue {
    uint8_t type;       /* MfsPickleType */
    bool is_shared;     /* the pickle uses the value in more than one place */
    uint32_t count;     /* of the bytes or the items */
    MfsPickleSpan span; /* the opcodes that build the value */
    union {
        int64_t integer;
        double real;
        const char *bytes;
        MfsPickleItem *items;
    };
    MfsPickleCall *call;
};

typedef struct {
    const MfsPickleValue *root;
    GBytes *bytes;             /* up to and with the STOP opcode */
    GPtrArray *globals;        /* every MFS_PICKLE_GLOBAL, whether or not `root` leads to it */
    GPtrArray *persistent_ids; /* the same for the id of every MFS_PICKLE_PERSISTENT */
    /* Private. */
    MfsArena *arena;
    GArray *memo_uses;
    bool reuses_memo; /* a slot of the memo holds two values in turn, or a value has two slots */
    bool is_tangled;  /* some value is changed by opcodes outside its span */
} MfsPickle;

/* Reads the pickle that starts at `offset`, and may end before `data` does. */
MfsPickle *mfs_pickle_read(const MfsData *data, uint64_t offset, GError **error);
void mfs_pickle_free(MfsPickle *pickle);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsPickle, mfs_pickle_free)

bool mfs_pickle_is(const MfsPickleValue *value, MfsPickleType type);
bool mfs_pickle_has_items(const MfsPickleValue *value);
/* Whether it is a dict, or an object that is given items as a dict is. */
bool mfs_pickle_is_dict(const MfsPickleValue *value);
/* Whether it is the string `text`. */
bool mfs_pickle_equals(const MfsPickleValue *value, const char *text);
bool mfs_pickle_is_true(const MfsPickleValue *value);
/* False unless it is an integer and not negative. */
bool mfs_pickle_size(const MfsPickleValue *value, uint64_t *size);

const MfsPickleValue *mfs_pickle_at(const MfsPickleValue *container, size_t index);
/* The value of the last item with the string `key`. Linear in the number of items. */
const MfsPickleValue *mfs_pickle_get(const MfsPickleValue *dict, const char *key);

/* The name of a global; "" for any other value. */
const char *mfs_pickle_global(const MfsPickleValue *value);
/* The name of the class or function that makes an object; "" for any other value. */
const char *mfs_pickle_callee(const MfsPickleValue *object);
const MfsPickleValue *mfs_pickle_argument(const MfsPickleValue *object, size_t index);
const MfsPickleValue *mfs_pickle_state(const MfsPickleValue *object);
/*
 * A bytes object in any of the ways that protocols spell one, unless the pickle takes more than
 * `limit` bytes for it. The result may borrow from the pickle.
 */
GBytes *mfs_pickle_bytes(const MfsPickleValue *value, size_t limit);

/* Appends a dict's key as Python's str() would, as far as that needs no class. */
void mfs_pickle_append_key(GString *out, const MfsPickleValue *key);
/* Appends an integer or a float. Python's NaN and Infinity are spelt as in its JSON. */
void mfs_pickle_append_number(GString *out, const MfsPickleValue *number);
