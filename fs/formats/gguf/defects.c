/* The rules that ggml's reader enforces. modelfs reads a file that breaks them, and says so. */
#include "gguf.h"

#include <inttypes.h>
#include <string.h>

#define LOOSE_OFFSETS "its tensors do not lie end to end in the order of their records"

#define ADD_DEFECT(model, place, ...)                                                              \
    mfs_catalogue_add_finding((model)->catalogue, MFS_FINDING_DEFECT, place, __VA_ARGS__)

bool mfs_gguf_check_name(MfsGgufSpan name, GError **error)
{
    if (name.size > MFS_GGUF_MAX_NAME_BYTES)
        return mfs_refuse(error, "the name has %zu bytes, and ggml takes at most %d; shorten it",
                          name.size, MFS_GGUF_MAX_NAME_BYTES);
    return !memchr(name.bytes, '\0', name.size) ||
           mfs_refuse(error, "ggml ends a name at its first NUL; choose another name");
}

bool mfs_gguf_check_shape(const MfsGgufTensorType *type, MfsShape shape, GError **error)
{
    if (shape.rank > MFS_GGUF_MAX_RANK)
        return mfs_refuse(error, "its rank is %d, and ggml takes at most %d; reshape it",
                          shape.rank, MFS_GGUF_MAX_RANK);
    if (mfs_shape_count(shape) == 0)
        return mfs_refuse(error, "it has no elements, which can crash ggml; leave it out");
    return mfs_gguf_rows_fit(type, shape) ||
           mfs_refuse(error, "ggml needs each row of %s to be whole blocks of %u; use another type",
                      mfs_dtype_name(type->dtype), mfs_dtype_info(type->dtype)->block_elements);
}

bool mfs_gguf_check_offsets(const MfsGguf *gguf, GError **error)
{
    for (guint i = 0; i < gguf->parts->len; i++) {
        const MfsGgufPart *part = gguf->parts->pdata[i];
        if (part->has_loose_offsets)
            return mfs_refuse(error, "%s: " LOOSE_OFFSETS "; first run modelfs check --fix",
                              mfs_file_name(part->file));
    }
    return true;
}

static void check_record(MfsModel *model, const MfsGgufRecord *record)
{
    const MfsEntry *entry = record->entry;
    const MfsGgufTensorType *type = mfs_gguf_type_of_code(record->type_code);
    g_autoptr(GError) bad_name = NULL;
    g_autoptr(GError) bad_shape = NULL;
    if (!mfs_gguf_check_name(record->name, &bad_name))
        ADD_DEFECT(model, entry->name, "%s", bad_name->message);
    if (!type)
        ADD_DEFECT(model, entry->name,
                   "its type %" PRIu32 " is one that ggml has retired, or is newer than modelfs, "
                   "so its values are not checked; if llama.cpp refuses it, quantise it again",
                   record->type_code);
    else if (!mfs_gguf_check_shape(type, entry->tensor.shape, &bad_shape))
        ADD_DEFECT(model, entry->name, "%s", bad_shape->message);
}

static bool is_nested(const MfsGgufPair *pair)
{
    MfsGgufReader value = pair->value;
    return pair->type == MFS_GGUF_ARRAY && mfs_gguf_read_uint(&value, 4) == MFS_GGUF_ARRAY;
}

static void check_pairs(MfsModel *model, const MfsGgufPart *part)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < part->pairs->len; i++) {
        const MfsGgufPair *pair = &g_array_index(part->pairs, MfsGgufPair, i);
        g_autofree char *key = g_strndup(pair->key.bytes, pair->key.size);
        const char *problem = NULL;
        if (!g_hash_table_add(seen, g_strdup(key)))
            problem = "is repeated";
        else if (pair->key.size == 0)
            problem = "is empty";
        else if (is_nested(pair))
            problem = "has an array within an array";
        if (problem)
            ADD_DEFECT(model, mfs_file_name(part->file),
                       "the key \"%.200s\" %s, which ggml refuses; remove it from "
                       ".modelfs/meta/metadata.json",
                       key, problem);
    }
}

static void check_encoding(MfsModel *model, const MfsGgufPart *part)
{
    const char *file = mfs_file_name(part->file);
    if (part->version == 1)
        ADD_DEFECT(model, file, "ggml no longer reads GGUF version 1; convert the model again");
    if (part->encoding.is_big_endian)
        ADD_DEFECT(model, file,
                   "it is big-endian, which ggml reads only on a big-endian machine; for others, "
                   "convert it with gguf-convert-endian");
    const MfsGgufPair *alignment = mfs_gguf_find(part->pairs, MFS_GGUF_ALIGNMENT);
    if (alignment && (alignment->type != MFS_GGUF_U32 || part->alignment & (part->alignment - 1)))
        model->why_read_only =
            ADD_DEFECT(model, file,
                       "ggml needs " MFS_GGUF_ALIGNMENT " to be a u32 and a power of two; convert "
                       "the model again")
                ->problem;
}

/* Writing the part anew cures these. */
static void check_layout(MfsModel *model, const MfsGgufPart *part)
{
    const char *problem = NULL;
    if (part->has_loose_offsets)
        problem = LOOSE_OFFSETS ", which ggml refuses";
    else if (part->records->len > 0 && part->data_end > mfs_file_size(part->file))
        problem = "its last tensor is not padded, which some of ggml's tools refuse";
    if (problem)
        ADD_DEFECT(model, mfs_file_name(part->file), "%s", problem)->repairable = true;
}

static void check_model_keys(MfsModel *model, const MfsGgufPart *first, bool is_split)
{
    size_t total = model->catalogue->tensor_count;
    if (is_split && !mfs_gguf_split_keys_are_right(first, total))
        ADD_DEFECT(model, NULL,
                   "llama.cpp needs split.no and split.count as u16, and split.tensors.count as an "
                   "i32 of %zu",
                   total)
            ->repairable = true;
    bool is_later_part = mfs_gguf_find_integer(first->pairs, MFS_GGUF_SPLIT_NUMBER, 0) > 0;
    bool is_importance_matrix =
        mfs_gguf_span_is(mfs_gguf_find_string(first->pairs, "general.type"), "imatrix");
    if (!is_later_part && !is_importance_matrix &&
        mfs_gguf_find_string(first->pairs, MFS_GGUF_ARCHITECTURE).size == 0)
        ADD_DEFECT(model, NULL,
                   "llama.cpp needs the key " MFS_GGUF_ARCHITECTURE
                   "; add it to .modelfs/meta/metadata.json");
}

void mfs_gguf_find_defects(MfsModel *model)
{
    const GPtrArray *parts = ((const MfsGguf *)model->state)->parts;
    for (guint i = 0; i < parts->len; i++) {
        const MfsGgufPart *part = parts->pdata[i];
        check_encoding(model, part);
        check_pairs(model, part);
        check_layout(model, part);
        for (guint k = 0; k < part->records->len; k++)
            check_record(model, &g_array_index(part->records, MfsGgufRecord, k));
    }
    check_model_keys(model, parts->pdata[0], parts->len > 1);
}
