#include "diff_documents.h"

#include "modelfs/base/json.h"
#include "modelfs/base/limits.h"
#include "modelfs/base/progress.h"
#include "modelfs/base/text.h"
#include "modelfs/formats/documents.h"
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
    return text ? mfs_text_of_bytes(text) : NULL;
}

static bool compare(GArray *deltas, const MfsDocument *a, const MfsDocument *b, GError **error)
{
    /* An asset can be as large as any tensor, so it is compared like one. */
    bool differs;
    if (!mfs_compare_pair(&(MfsTensor){.data = a->data}, &(MfsTensor){.data = b->data}, &differs,
                          error))
        return mfs_fail_within(error, "meta/%s: ", a->name);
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

/* These mean the same in every format that has them. */
static bool is_common_to_formats(const MfsModel *model, const MfsDocument *document)
{
    return mfs_hugging_face_is_config(model, document) ||
           g_str_equal(document->name, MFS_VOCABULARIES);
}

/*
 * Whether it is a difference that only `model` has `document`. A Hugging Face config merely lies
 * beside its model, and a graph whose tables are not filled from constants has no vocabulary.
 */
static bool counts_alone(const MfsModel *model, const MfsDocument *document, bool is_one_format)
{
    if (!g_str_equal(document->name, MFS_VOCABULARIES))
        return is_one_format && !mfs_hugging_face_is_config(model, document);
    if (mfs_data_size(&document->data) == 0 && mfs_data_check_readable(&document->data, NULL))
        return false;
    if (!is_one_format)
        mfs_task_warn("the vocabularies in the %s's graph are not compared, since the other model "
                      "has none in a graph",
                      model->backend->kind);
    return is_one_format;
}

GArray *mfs_diff_documents(const MfsModel *a, const MfsModel *b, GError **error)
{
    g_autoptr(GArray) deltas = g_array_new(false, false, sizeof(MfsDocumentDelta));
    g_array_set_clear_func(deltas, clear_delta);
    bool is_one_format = !a || !b || g_str_equal(a->backend->kind, b->backend->kind);
    static const GPtrArray none;
    const GPtrArray *in_a = a ? a->catalogue->documents : &none;
    const GPtrArray *in_b = b ? b->catalogue->documents : &none;
    g_autoptr(GHashTable) unmatched = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < in_b->len; i++)
        g_hash_table_insert(unmatched, (void *)((MfsDocument *)in_b->pdata[i])->name,
                            in_b->pdata[i]);
    for (guint i = 0; i < in_a->len; i++) {
        const MfsDocument *document = in_a->pdata[i];
        const MfsDocument *other = g_hash_table_lookup(unmatched, document->name);
        g_hash_table_remove(unmatched, document->name);
        bool is_comparable = other && (is_one_format || (is_common_to_formats(a, document) &&
                                                         is_common_to_formats(b, other)));
        if (is_comparable && !compare(deltas, document, other, error))
            return NULL;
        if (!other && counts_alone(a, document, is_one_format))
            add(&(Collector){deltas, document->name}, NULL, g_strdup("present"), NULL);
    }
    for (guint i = 0; i < in_b->len; i++) {
        const MfsDocument *document = in_b->pdata[i];
        if (g_hash_table_contains(unmatched, document->name) &&
            counts_alone(b, document, is_one_format))
            add(&(Collector){deltas, document->name}, NULL, NULL, g_strdup("present"));
    }
    return g_steal_pointer(&deltas);
}
