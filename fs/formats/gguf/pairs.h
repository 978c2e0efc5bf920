/* GGUF's numbers and strings, and the typed key-value pairs that make up its metadata. */
#pragma once

#include "modelfs/base/cursor.h"
#include "modelfs/base/json.h"

#define MFS_GGUF_MAX_KEYS 1000000

#define MFS_GGUF_ALIGNMENT "general.alignment"
#define MFS_GGUF_ARCHITECTURE "general.architecture"
#define MFS_GGUF_CHAT_TEMPLATE "tokenizer.chat_template"
#define MFS_GGUF_SPLIT_NUMBER "split.no"
#define MFS_GGUF_SPLIT_COUNT "split.count"
#define MFS_GGUF_SPLIT_TENSORS "split.tensors.count"
/* Our own key: a string of spaces, which is the only way to pad a header. Users never see it. */
#define MFS_GGUF_FILLER "modelfs.filler.v1"

typedef struct {
    bool is_big_endian;
    size_t length_width; /* of counts, lengths and dimensions: 4 in version 1, and 8 since */
} MfsGgufEncoding;

/* In the order of their codes. */
typedef enum {
    MFS_GGUF_U8,
    MFS_GGUF_I8,
    MFS_GGUF_U16,
    MFS_GGUF_I16,
    MFS_GGUF_U32,
    MFS_GGUF_I32,
    MFS_GGUF_F32,
    MFS_GGUF_BOOL,
    MFS_GGUF_STRING,
    MFS_GGUF_ARRAY, /* the items' type, their count, and the items */
    MFS_GGUF_U64,
    MFS_GGUF_I64,
    MFS_GGUF_F64,
    MFS_GGUF_TYPES,
} MfsGgufType;

typedef struct {
    const char *name;
    size_t width; /* 0 for a string or an array */
    bool is_integer;
    bool is_signed;
} MfsGgufTypeInfo;

extern const MfsGgufTypeInfo mfs_gguf_types[MFS_GGUF_TYPES];

typedef struct {
    const char *bytes;
    size_t size;
} MfsGgufSpan;

typedef struct {
    MfsCursor cursor;
    MfsGgufEncoding encoding;
} MfsGgufReader;

/* Points into the bytes that it was read from. */
typedef struct {
    MfsGgufSpan whole;
    MfsGgufSpan key;
    MfsGgufType type;
    MfsGgufReader value;
} MfsGgufPair;

/* Reading. As with any cursor, running out of bytes is no error: the caller checks `failed`. */

uint64_t mfs_gguf_read_uint(MfsGgufReader *reader, size_t width);
/* Extends the sign of a signed type. */
uint64_t mfs_gguf_read_integer(MfsGgufReader *reader, MfsGgufType type);
uint64_t mfs_gguf_read_length(MfsGgufReader *reader);
MfsGgufSpan mfs_gguf_read_string(MfsGgufReader *reader);
/* Steps over a value that mfs_gguf_read_pair() has checked, and gives a reader of that alone. */
MfsGgufReader mfs_gguf_read_value(MfsGgufReader *reader, MfsGgufType type);
bool mfs_gguf_read_pair(MfsGgufReader *reader, MfsGgufPair *pair, GError **error);

bool mfs_gguf_span_is(MfsGgufSpan span, const char *text);
/* The first MfsGgufPair with this key, or NULL. */
const MfsGgufPair *mfs_gguf_find(const GArray *pairs, const char *key);
/* The value of a key of any integer type, or else `fallback`. */
uint64_t mfs_gguf_find_integer(const GArray *pairs, const char *key, uint64_t fallback);
/* The value of a key that is a string, or else an empty span. */
MfsGgufSpan mfs_gguf_find_string(const GArray *pairs, const char *key);

/* Writing. */

typedef struct {
    GString *out;
    MfsGgufEncoding encoding;
} MfsGgufWriter;

void mfs_gguf_write_uint(MfsGgufWriter writer, uint64_t value, size_t width);
void mfs_gguf_write_length(MfsGgufWriter writer, uint64_t length);
void mfs_gguf_write_span(MfsGgufWriter writer, MfsGgufSpan span);
void mfs_gguf_write_string(MfsGgufWriter writer, MfsGgufSpan text);
/* Starts a pair, whose value must follow. */
void mfs_gguf_write_key(MfsGgufWriter writer, const char *key, MfsGgufType type);

/* to_json.c */

void mfs_gguf_append_json(GString *out, MfsGgufReader *reader, MfsGgufType type);
/* One compact object, with a member for each MfsGgufPair. */
GBytes *mfs_gguf_pairs_to_json(const GArray *pairs, GError **error);

/* from_json.c */

/*
 * Writes a pair for each member of `object`. A key that `shown` has, or failing that `stored`,
 * keeps its type, and keeps its bytes unless its value has changed.
 */
bool mfs_gguf_pairs_from_json(MfsGgufWriter writer, const MfsJsonValue *object, const GArray *shown,
                              const GArray *stored, GError **error);
