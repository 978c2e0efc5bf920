#include "diff_documents.h"

#include "modelfs/base/json.h"
#include "modelfs/base/limits.h"
#include "modelfs/base/text.h"
#include "modelfs/storage/hugging_face.h"
#include "modelfs/values/compare.h"

#include <string.h>

enum { LONGEST_NAME = 1 << 16 };

typedef struct {
    GArray *deltas;
    const char *document;
} Collector;

static void clear_delta(void *pointer)
{
    MfsDocumentDelta *delta = pointer;
    g_free(delta->place);
    g_free(delta->a);
    g_free(delta->b);
}

static void add(const Collector *collector, const char *place, char *a, char *b)
{
    MfsDocumentDelta delta = {collector->document, g_strdup(place), a, b};
    g_array_append_val(collector->deltas, delta);
}

/*
 * Keras stores the time and Python's object ids, which differ between any two saves. GGUF stores
 * how the model is split into files, and transformers its own version and where it loaded from.
 */
static bool is_incidental(const char *place)
{
    return g_str_has_suffix(place, ".date_saved") || g_str_has_suffix(place, ".shared_object_id") ||
           mfs_text_is_one_of(place, ".split.no .split.count .split.tensors.count") ||
           g_str_has_suffix(place, ".transformers_version") ||
           g_str_has_suffix(place, "._name_or_path");
}

static void add_json_delta(void *collector, const char *place, const MfsJsonValue *a,
                           const MfsJsonValue *b)
{
    if (!is_incidental(place))
        add(collector, place, mfs_json_text(a), mfs_json_text(b));
}

static MfsJson *load_json(const MfsDocument *document)
{
    if (document->kind != MFS_DOCUMENT_JSON)
        return NULL;
    g_autoptr(GBytes) text = mfs_data_load(&document->data, MFS_MAX_JSON_BYTES, NULL);
    return text ? mfs_json_parse(text, NULL) : NULL;
}

static char *load_name(const MfsDocument *document)
{
    if (document->kind != MFS_DOCUMENT_MODEL_NAME)
        return NULL;
    g_autoptr(GBytes) text = mfs_data_load(&document->data, LONGEST_NAME, NULL);
    return text ? g_strndup(g_bytes_get_data(text, NULL), g_bytes_get_size(text)) : NULL;
}

/* An asset can be as large as any tensor, so it is compared like one. */
static bool compare_bytes(const MfsDocument *a, const MfsDocument *b, bool *differs, GError **error)
{
    MfsComparison pair = {&(MfsTensor){.data = a->data}, &(MfsTensor){.data = b->data}};
    g_autoptr(GPtrArray) pairs = g_ptr_array_new();
    g_ptr_array_add(pairs, &pair);
    if (!mfs_compare(pairs, NULL, error))
        return false;
    if (pair.error)
        g_propagate_prefixed_error(error, pair.error, "meta/%s: ", a->name);
    *differs = pair.differs;
    return !pair.error;
}

static bool compare(GArray *deltas, const MfsDocument *a, const MfsDocument *b, GError **error)
{
    bool differs;
    if (!compare_bytes(a, b, &differs, error))
        return false;
    if (!differs)
        return true;
    Collector collector = {deltas, a->name};
    g_autoptr(MfsJson) json_a = load_json(a);
    g_autoptr(MfsJson) json_b = load_json(b);
    if (json_a && json_b)
        mfs_json_diff(json_a, json_b, add_json_delta, &collector);
    else
        add(&collector, NULL, load_name(a), load_name(b));
    return true;
}

/* A Hugging Face config lies beside its model, so it counts only if both models have one. */
GArray *mfs_diff_documents(const MfsModel *a, const MfsModel *b, GError **error)
{
    g_autoptr(GArray) deltas = g_array_new(false, false, sizeof(MfsDocumentDelta));
    g_array_set_clear_func(deltas, clear_delta);
    if (strcmp(a->backend->kind, b->backend->kind) != 0)
        return g_steal_pointer(&deltas);

    const GPtrArray *in_a = a->catalogue->documents;
    const GPtrArray *in_b = b->catalogue->documents;
    g_autoptr(GHashTable) unmatched = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < in_b->len; i++)
        g_hash_table_insert(unmatched, (void *)((MfsDocument *)in_b->pdata[i])->name,
                            in_b->pdata[i]);
    for (guint i = 0; i < in_a->len; i++) {
        const MfsDocument *document = in_a->pdata[i];
        const MfsDocument *other = g_hash_table_lookup(unmatched, document->name);
        g_hash_table_remove(unmatched, document->name);
        if (!other && !mfs_hugging_face_is_config(a, document))
            add(&(Collector){deltas, document->name}, NULL, g_strdup("present"), NULL);
        else if (other && !compare(deltas, document, other, error))
            return NULL;
    }
    for (guint i = 0; i < in_b->len; i++) {
        const MfsDocument *document = in_b->pdata[i];
        if (g_hash_table_contains(unmatched, document->name) &&
            !mfs_hugging_face_is_config(b, document))
            add(&(Collector){deltas, document->name}, NULL, NULL, g_strdup("present"));
    }
    return g_steal_pointer(&deltas);
}
