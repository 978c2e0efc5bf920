/*
 * A pickle defines a value at its first use, stores it in the memo, and fetches it from there for
 * each later use. So the first tensor of a state_dict defines the functions that all others fetch.
 */
#include "modelfs/containers/pickle/write.h"

#include "opcode.h"

#include "modelfs/base/encode.h"
#include "modelfs/base/limits.h"

#include <stdlib.h>
#include <string.h>

void mfs_pickle_write_string(GString *out, const char *text, size_t size)
{
    mfs_encode_fixed(g_string_append_c(out, 'X'), size, 4);
    g_string_append_len(out, text, (gssize)size);
}

void mfs_pickle_write_size(GString *out, uint64_t size)
{
    if (size <= UINT8_MAX)
        mfs_encode_fixed(g_string_append_c(out, 'K'), size, 1);
    else if (size <= INT32_MAX)
        mfs_encode_fixed(g_string_append_c(out, 'J'), size, 4);
    else
        mfs_encode_fixed(g_string_append(out, "\x8a\x08"), size, 8);
}

void mfs_pickle_write_global(GString *out, const char *module, const char *name)
{
    g_string_append_printf(out, "c%s\n%s\n", module, name);
}

typedef struct {
    uint32_t end;
    size_t size;
    char opcodes[];
} Replacement;

struct MfsPickleSplice {
    const MfsPickle *pickle;
    GHashTable *replacements; /* the offset of a span -> Replacement */
    GHashTable *additions;    /* the offset after a dict -> GString */
    bool cuts_memo;           /* a replaced span may have stored values */
    /* While it is applied. */
    GString *out;
    GHashTable *defined; /* each value that `out` has stored -> its MfsPickleMemoUse */
    GHashTable *moved; /* an offset -> the widest value starting there that is defined elsewhere */
    uint32_t memo_size;
};

static void free_string(void *string)
{
    g_string_free(string, true);
}

MfsPickleSplice *mfs_pickle_splice_new(const MfsPickle *pickle)
{
    MfsPickleSplice *splice = g_new(MfsPickleSplice, 1);
    *splice = (MfsPickleSplice){pickle, g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                g_hash_table_new_full(NULL, NULL, NULL, free_string)};
    return splice;
}

void mfs_pickle_splice_free(MfsPickleSplice *splice)
{
    g_hash_table_unref(splice->replacements);
    g_hash_table_unref(splice->additions);
    g_free(splice);
}

static void replace(MfsPickleSplice *splice, MfsPickleSpan span, const char *opcodes, size_t size)
{
    Replacement *replacement = g_malloc(sizeof *replacement + size);
    replacement->end = span.end;
    replacement->size = size;
    memcpy(replacement->opcodes, opcodes, size);
    g_hash_table_insert(splice->replacements, GUINT_TO_POINTER(span.start), replacement);
}

void mfs_pickle_splice_rename(MfsPickleSplice *splice, const MfsPickleItem *item,
                              const GString *key)
{
    MfsPickleSpan span = item->key_span;
    splice->cuts_memo |= item->key->is_shared;
    /* If nothing fetches the string, the new text can have its slot in the memo. */
    if (!item->key->is_shared)
        span.end = item->key->bytes + item->key->count -
                   (const char *)g_bytes_get_data(splice->pickle->bytes, NULL);
    g_autoptr(GString) opcode = g_string_new(NULL);
    mfs_pickle_write_string(opcode, key->str, key->len);
    replace(splice, span, opcode->str, opcode->len);
}

void mfs_pickle_splice_remove(MfsPickleSplice *splice, const MfsPickleItem *item)
{
    splice->cuts_memo = true;
    replace(splice, item->span, "", 0);
}

void mfs_pickle_splice_add(MfsPickleSplice *splice, const MfsPickleValue *dict, const GString *key,
                           const GString *opcodes)
{
    void *offset = GUINT_TO_POINTER(dict->span.end);
    GString *items = g_hash_table_lookup(splice->additions, offset);
    if (!items)
        g_hash_table_insert(splice->additions, offset, items = g_string_new(NULL));
    mfs_pickle_write_string(items, key->str, key->len);
    g_string_append_len(items, opcodes->str, (gssize)opcodes->len);
    g_string_append(items, MFS_PICKLE_OP_SETITEM);
}

bool mfs_pickle_splice_is_empty(const MfsPickleSplice *splice)
{
    return g_hash_table_size(splice->replacements) + g_hash_table_size(splice->additions) == 0;
}

static int compare_offset(const void *offset, const void *use)
{
    uint32_t a = *(const uint32_t *)offset;
    uint32_t b = ((const MfsPickleMemoUse *)use)->offset;
    return (a > b) - (a < b);
}

static const MfsPickleMemoUse *memo_use_at(const MfsPickleSplice *splice, uint32_t offset)
{
    const GArray *uses = splice->pickle->memo_uses;
    return bsearch(&offset, uses->data, uses->len, sizeof(MfsPickleMemoUse), compare_offset);
}

static bool refuse_tangle(GError **error)
{
    return mfs_refuse(error, "what the edit takes out of the pickle is tangled with what stays; "
                             "modelfs convert can write the tensors to a new file");
}

static bool copy_span(MfsPickleSplice *splice, MfsPickleSpan span, const MfsPickleValue *inner,
                      int depth, GError **error);

/* Writes the definition of `value`, which was left out where it stood. */
static bool move_definition(MfsPickleSplice *splice, const MfsPickleValue *value, int depth,
                            GError **error)
{
    void *start = GUINT_TO_POINTER(value->span.start);
    const MfsPickleValue *inner = g_hash_table_lookup(splice->moved, start);
    if (depth == MFS_MAX_NESTING || (splice->pickle->is_tangled && mfs_pickle_has_items(value)) ||
        (inner && inner->span.end >= value->span.end))
        return refuse_tangle(error);
    g_hash_table_insert(splice->moved, start, (void *)value);
    return copy_span(splice, value->span, inner, depth + 1, error);
}

static bool write_fetch(MfsPickleSplice *splice, const MfsPickleValue *value, GError **error)
{
    const MfsPickleMemoUse *put = g_hash_table_lookup(splice->defined, value);
    if (!put)
        return refuse_tangle(error);
    mfs_encode_fixed(g_string_append_c(splice->out, 'j'), put->slot, 4);
    return true;
}

/* Copies the opcode at `*offset`, and steps over it. */
static bool copy_opcode(MfsPickleSplice *splice, uint32_t *offset, int depth, GError **error)
{
    size_t size;
    const char *bytes = (const char *)g_bytes_get_data(splice->pickle->bytes, &size) + *offset;
    MfsCursor in = mfs_cursor(bytes, size - *offset);
    MfsPickleOperation operation = mfs_pickle_next_opcode(&in).operation;
    bool stores = operation == PICKLE_PUT || operation == PICKLE_MEMOIZE;
    const MfsPickleMemoUse *use =
        stores || operation == PICKLE_GET ? memo_use_at(splice, *offset) : NULL;
    *offset = size - in.left;
    if (operation == PICKLE_GET && !g_hash_table_contains(splice->defined, use->value))
        return move_definition(splice, use->value, depth, error);
    /* MEMOIZE takes the next free slot, which is another once a definition is gone. */
    if (operation == PICKLE_MEMOIZE && use->slot != splice->memo_size)
        mfs_encode_fixed(g_string_append_c(splice->out, 'r'), use->slot, 4);
    else if (operation != PICKLE_FRAME)
        g_string_append_len(splice->out, bytes, (const char *)in.at - bytes);
    splice->memo_size += stores;
    if (stores && use->value->is_shared)
        g_hash_table_insert(splice->defined, (void *)use->value, (void *)use);
    return true;
}

/* `inner` is a value at the very start of `span` that is already defined, or NULL. */
static bool copy_span(MfsPickleSplice *splice, MfsPickleSpan span, const MfsPickleValue *inner,
                      int depth, GError **error)
{
    for (uint32_t offset = span.start; offset < span.end;) {
        const Replacement *replacement = NULL;
        if (offset > span.start) {
            replacement = g_hash_table_lookup(splice->replacements, GUINT_TO_POINTER(offset));
            inner = g_hash_table_lookup(splice->moved, GUINT_TO_POINTER(offset));
        }
        if (replacement) {
            g_string_append_len(splice->out, replacement->opcodes, (gssize)replacement->size);
            offset = replacement->end;
        } else if (inner) {
            if (!write_fetch(splice, inner, error))
                return false;
            offset = inner->span.end;
            continue;
        } else if (!copy_opcode(splice, &offset, depth, error)) {
            return false;
        }
        const GString *items = g_hash_table_lookup(splice->additions, GUINT_TO_POINTER(offset));
        if (items)
            g_string_append_len(splice->out, items->str, (gssize)items->len);
    }
    return true;
}

GBytes *mfs_pickle_splice_apply(MfsPickleSplice *splice, GError **error)
{
    /* A later fetch could get what its slot held before. No pickler of Python's writes so. */
    if (splice->cuts_memo && splice->pickle->reuses_memo) {
        refuse_tangle(error);
        return NULL;
    }
    size_t size = g_bytes_get_size(splice->pickle->bytes);
    g_autoptr(GString) out = splice->out = g_string_sized_new(size);
    g_autoptr(GHashTable) defined = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) moved = g_hash_table_new(NULL, NULL);
    splice->defined = defined;
    splice->moved = moved;
    splice->memo_size = 0;
    if (!copy_span(splice, (MfsPickleSpan){0, size}, NULL, 0, error))
        return NULL;
    return g_string_free_to_bytes(g_steal_pointer(&out));
}
