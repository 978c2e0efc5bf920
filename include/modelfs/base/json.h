/*
 * JSON as spans of the original text, so that an edit can replace one token and leave every
 * other byte alone. The grammar is checked. Python's NaN, Infinity and -Infinity are numbers, and
 * an object may repeat a key.
 *
 * Every accessor takes NULL, or a value of the wrong type, and then gives NULL, false or 0.
 */
#pragma once

#include "modelfs/base/error.h"

#include <stdint.h>

typedef enum {
    MFS_JSON_NULL,
    MFS_JSON_BOOLEAN,
    MFS_JSON_NUMBER,
    MFS_JSON_STRING,
    MFS_JSON_ARRAY,
    MFS_JSON_OBJECT,
} MfsJsonType;

typedef struct MfsJson MfsJson;           /* a document */
typedef struct MfsJsonValue MfsJsonValue; /* lives as long as its document */

/* Keeps a reference to `text`. Enforces the limits on size and nesting. */
MfsJson *mfs_json_parse(GBytes *text, GError **error);
void mfs_json_free(MfsJson *json);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsJson, mfs_json_free)

const MfsJsonValue *mfs_json_root(const MfsJson *json);
bool mfs_json_is(const MfsJsonValue *value, MfsJsonType type);
/* The value's own text, quotes and brackets included. It does not end in a NUL. */
const char *mfs_json_span(const MfsJsonValue *value, size_t *size);
/* The same as a string. The caller frees it. */
char *mfs_json_text(const MfsJsonValue *value);
/* Whether it is written exactly as `json_text` is. */
bool mfs_json_text_is(const MfsJsonValue *value, const char *json_text);
/* Whether both are written alike, or both are NULL. */
bool mfs_json_same_text(const MfsJsonValue *a, const MfsJsonValue *b);

/* The items of an array, or the keys of an object. */
size_t mfs_json_count(const MfsJsonValue *container);
const MfsJsonValue *mfs_json_first(const MfsJsonValue *container);
const MfsJsonValue *mfs_json_next(const MfsJsonValue *item_or_key);
const MfsJsonValue *mfs_json_value_of(const MfsJsonValue *key);
#define MFS_JSON_FOREACH(item, container)                                                          \
    for (const MfsJsonValue *item = mfs_json_first(container); item; (item) = mfs_json_next(item))

/* The value of the last such key, as in Python. Linear in the number of keys. */
const MfsJsonValue *mfs_json_get(const MfsJsonValue *object, const char *key);
/* That key itself. */
const MfsJsonValue *mfs_json_key(const MfsJsonValue *object, const char *key);
const MfsJsonValue *mfs_json_at(const MfsJsonValue *array, size_t index);

/* A string, decoded. It may hold NULs, so `size` can be asked for. The caller frees it. */
char *mfs_json_string(const MfsJsonValue *value, size_t *size);
bool mfs_json_equals(const MfsJsonValue *value, const char *text);
bool mfs_json_is_true(const MfsJsonValue *value);
/* False unless the value is written as an integer, and fits. */
bool mfs_json_integer(const MfsJsonValue *value, int64_t *integer);

/* The same tokens, with other white space: two spaces a level and a last newline, or none. */
GBytes *mfs_json_indent(const MfsJson *json);
GBytes *mfs_json_compact(const MfsJson *json);

/* Appends `text` as a JSON string. What is not UTF-8 becomes U+FFFD. */
void mfs_json_append_string(GString *out, const char *text, size_t size);
/* Appends `before`, and then `text` as such a string, or null if it is NULL. */
void mfs_json_append_text(GString *out, const char *before, const char *text);

/* `place` is such as ".layers[2].name". `a` or `b` is NULL where that document has nothing. */
typedef void (*MfsJsonDifferenceVisitor)(void *context, const char *place, const MfsJsonValue *a,
                                         const MfsJsonValue *b);
/* Spacing, escapes and the order of keys make no difference. Numbers are compared as written. */
void mfs_json_diff(const MfsJson *a, const MfsJson *b, MfsJsonDifferenceVisitor visit,
                   void *context);

/* Replacements of values or keys, in any order. None may lie within another. */
typedef struct MfsJsonSplice MfsJsonSplice;

MfsJsonSplice *mfs_json_splice_new(const MfsJson *json);
void mfs_json_splice_raw(MfsJsonSplice *splice, const MfsJsonValue *value, const char *json_text);
void mfs_json_splice_string(MfsJsonSplice *splice, const MfsJsonValue *value, const char *text);
/* Puts text on both sides of a value or a key, which may itself be replaced or changed within. */
void mfs_json_splice_surround(MfsJsonSplice *splice, const MfsJsonValue *value, const char *before,
                              const char *after);
/* Removes the brackets of an array that has one item. */
void mfs_json_splice_unwrap(MfsJsonSplice *splice, const MfsJsonValue *array);
/* Removes a key and its value from their object, with one comma. */
void mfs_json_splice_remove(MfsJsonSplice *splice, const MfsJsonValue *key);
GBytes *mfs_json_splice_apply(MfsJsonSplice *splice);
void mfs_json_splice_free(MfsJsonSplice *splice);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsJsonSplice, mfs_json_splice_free)
