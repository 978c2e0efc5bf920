/*
 * Finds where config.json contradicts the tensors. Architectures name their tensors as they like,
 * so each rule is silent unless the names leave no doubt.
 */
#include "config.h"

#include "modelfs/base/text.h"
#include "modelfs/values/compare.h"

#include <inttypes.h>
#include <string.h>

#define SEPARATORS "/."           /* under layout=stored, a name keeps the dots of its key */
#define MAIN_STACK "model/layers" /* of a language model that has other stacks beside it */

enum { MAX_DIGITS = 6, MAX_LISTED = 8 };

/* The start of a name such as model/layers/3/..., or TensorFlow's encoder/layer_._3/... */
typedef struct {
    size_t stack_length; /* of "model/layers" */
    size_t length;       /* of "model/layers/3" */
    unsigned number;
} Layer;

typedef struct {
    const char *name;
    MfsTensor tensor;
} Named;

static bool find_layer(const char *name, Layer *layer)
{
    for (const char *at = name, *end; *(end = at + strcspn(at, SEPARATORS)); at = end + 1) {
        const char *digits = end + 1 + (end[1] == '_');
        size_t count = strspn(digits, "0123456789");
        if (count == 0 || count > MAX_DIGITS || !digits[count] ||
            !strchr(SEPARATORS, digits[count]))
            continue;
        g_autofree char *word = g_strndup(at, (size_t)(end - at));
        if (!mfs_text_is_one_of(word, "layers layer h blocks block layers_ layer_ h_"))
            continue;
        *layer = (Layer){(size_t)(end - name), (size_t)(digits - name) + count,
                         (unsigned)g_ascii_strtoull(digits, NULL, 10)};
        return true;
    }
    return false;
}

/* Whether the name's last components are `owner` and "weight". */
static bool is_weight_of(const char *name, const char *owner)
{
    const char *at = g_strrstr(name, owner);
    const char *rest = at ? at + strlen(owner) : "";
    return (g_str_equal(rest, "/weight") || g_str_equal(rest, ".weight")) &&
           (at == name || strchr(SEPARATORS, at[-1]));
}

static bool is_head(const char *name)
{
    return is_weight_of(name, "lm_head");
}

static bool is_embedding(const char *name)
{
    return is_weight_of(name, "embed_tokens") || is_weight_of(name, "wte") ||
           is_weight_of(name, "word_embeddings");
}

static void append_named(GArray *tensors, const MfsEdits *edits, const MfsEntry *entry)
{
    Named named = {mfs_edits_name(edits, entry), mfs_edits_tensor(edits, entry)};
    if (entry->kind == MFS_ENTRY_TENSOR && !mfs_edits_get(edits, entry).removed)
        g_array_append_val(tensors, named);
}

static GArray *list_tensors(const MfsCatalogue *catalogue, const MfsEdits *edits)
{
    GArray *tensors = g_array_new(false, false, sizeof(Named));
    for (guint i = 0; i < catalogue->entries->len; i++)
        append_named(tensors, edits, catalogue->entries->pdata[i]);
    g_autoptr(GPtrArray) added = mfs_edits_list_added(edits);
    for (guint i = 0; i < added->len; i++)
        append_named(tensors, edits, added->pdata[i]);
    return tensors;
}

/* Each stack of numbered layers, such as "model/layers" -> the set of its numbers. */
static GHashTable *find_stacks(const GArray *tensors)
{
    GHashTable *stacks =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_hash_table_unref);
    for (guint i = 0; i < tensors->len; i++) {
        const char *name = g_array_index(tensors, Named, i).name;
        Layer layer;
        if (!find_layer(name, &layer))
            continue;
        g_autofree char *stack = g_strdelimit(g_strndup(name, layer.stack_length), ".", '/');
        if (!g_hash_table_contains(stacks, stack))
            g_hash_table_insert(stacks, g_strdup(stack), g_hash_table_new(NULL, NULL));
        g_hash_table_add(g_hash_table_lookup(stacks, stack), GUINT_TO_POINTER(layer.number));
    }
    return stacks;
}

/* False where the number is absent, or may count something else than the one stack of layers. */
static bool read_layer_count(const MfsJsonValue *config, int64_t *count)
{
    return mfs_json_integer(mfs_json_get(config, "num_hidden_layers"), count) &&
           !mfs_json_is_true(mfs_json_get(config, "is_encoder_decoder")) &&
           !mfs_json_get(config, "text_config") && !mfs_json_get(config, "num_layers");
}

/* The layers for multi-token prediction follow the others, and are not counted. */
static bool allows_extra_layers(const MfsJsonValue *config)
{
    MFS_JSON_FOREACH (key, config) {
        g_autofree char *text = mfs_json_string(key, NULL);
        if (text && (strstr(text, "nextn") || strstr(text, "mtp")))
            return true;
    }
    return false;
}

/* Such as "1, 2, 5". Empty if the stack has every layer. */
static GString *list_absent(GHashTable *numbers, int64_t count)
{
    GString *list = g_string_new(NULL);
    for (unsigned number = 0, listed = 0; number < count && listed <= MAX_LISTED; number++) {
        if (g_hash_table_contains(numbers, GUINT_TO_POINTER(number)))
            continue;
        if (listed++ == MAX_LISTED)
            g_string_append(list, " or others");
        else
            g_string_append_printf(list, "%s%u", list->len ? ", " : "", number);
    }
    return list;
}

static char *check_layers(const MfsJsonValue *config, const GArray *tensors)
{
    int64_t count;
    if (!read_layer_count(config, &count))
        return NULL;
    g_autoptr(GHashTable) stacks = find_stacks(tensors);
    g_autoptr(GList) names = g_hash_table_get_keys(stacks);
    const char *stack = names && !names->next ? names->data : MAIN_STACK;
    GHashTable *numbers = g_hash_table_lookup(stacks, stack);
    if (!numbers)
        return NULL;
    g_autoptr(GString) absent = list_absent(numbers, count);
    guint found = g_hash_table_size(numbers);
    if (absent->len > 0)
        return g_strdup_printf("config.json has num_hidden_layers %" PRId64
                               ", but %s has no layer %s, which transformers would fill with "
                               "random values; restore what is lost, or number the layers from 0 "
                               "and set num_hidden_layers to %u",
                               count, stack, absent->str, found);
    if (found == count || allows_extra_layers(config))
        return NULL;
    return g_strdup_printf("config.json has num_hidden_layers %" PRId64
                           ", but %s has %u layers, so transformers would ignore some; remove "
                           "those, or correct num_hidden_layers",
                           count, stack, found);
}

static const Named *find_only(const GArray *tensors, bool (*matches)(const char *name))
{
    const Named *found = NULL;
    for (guint i = 0; i < tensors->len; i++) {
        if (!matches(g_array_index(tensors, Named, i).name))
            continue;
        if (found)
            return NULL;
        found = &g_array_index(tensors, Named, i);
    }
    return found;
}

static bool differ(const MfsTensor *a, const MfsTensor *b)
{
    bool differs;
    return mfs_shape_equal(a->shape, b->shape) && a->dtype == b->dtype &&
           mfs_compare_pair(a, b, &differs, NULL) && differs;
}

/* A base model and a classifier have no head either, and some heads have other names. */
static bool lacks_head(const MfsJsonValue *config, const GArray *tensors, const Named *embedding)
{
    g_autofree char *class =
        mfs_json_string(mfs_json_at(mfs_json_get(config, "architectures"), 0), NULL);
    if (class && !g_str_has_suffix(class, "ForCausalLM") && !g_str_has_suffix(class, "LMHeadModel"))
        return false;
    for (guint i = 0; i < tensors->len; i++) {
        const Named *other = &g_array_index(tensors, Named, i);
        Layer layer;
        bool may_be_head = class ? mfs_shape_equal(other->tensor.shape, embedding->tensor.shape)
                                 : !g_str_has_prefix(other->name, "model");
        if (strstr(other->name, "lm_head") ||
            (may_be_head && other != embedding && !find_layer(other->name, &layer)))
            return false;
    }
    return true;
}

/* The default of tie_word_embeddings differs between architectures, so it must be stated. */
static char *check_tying(const MfsJsonValue *config, const GArray *tensors)
{
    const MfsJsonValue *ties = mfs_json_get(config, "tie_word_embeddings");
    const Named *embedding = find_only(tensors, is_embedding);
    const Named *head = find_only(tensors, is_head);
    if (!embedding || !mfs_json_is(ties, MFS_JSON_BOOLEAN) || mfs_json_get(config, "text_config"))
        return NULL;
    if (!mfs_json_is_true(ties) && lacks_head(config, tensors, embedding))
        return g_strdup_printf(
            "config.json has tie_word_embeddings false, but there is no lm_head, "
            "which transformers would fill with random values; copy %s to "
            "lm_head/weight, or set tie_word_embeddings to true",
            embedding->name);
    if (mfs_json_is_true(ties) && head && differ(&head->tensor, &embedding->tensor))
        return g_strdup_printf("config.json has tie_word_embeddings true, but %s differs from %s, "
                               "and a loader may use either; set tie_word_embeddings to false, or "
                               "remove lm_head",
                               head->name, embedding->name);
    return NULL;
}

GPtrArray *mfs_hugging_face_find_contradictions(const MfsModel *model, const MfsEdits *edits)
{
    GPtrArray *problems = g_ptr_array_new_with_free_func(g_free);
    /* Where a shard is missing, that is the cause, and it is reported already. */
    if (!model->hugging_face || !model->hugging_face->describes_model ||
        mfs_catalogue_count_findings(model->catalogue, MFS_FINDING_MISSING) > 0)
        return problems;
    g_autoptr(MfsEdits) none = mfs_edits_new();
    g_autoptr(GError) error = NULL;
    g_autoptr(MfsJson) config = mfs_hugging_face_parse(model, edits, &error);
    if (!config) {
        g_ptr_array_add(problems, g_strdup(error->message));
        return problems;
    }
    g_autoptr(GArray) tensors = list_tensors(model->catalogue, edits ? edits : none);
    char *found[] = {check_layers(mfs_json_root(config), tensors),
                     check_tying(mfs_json_root(config), tensors)};
    for (size_t i = 0; i < G_N_ELEMENTS(found); i++)
        if (found[i])
            g_ptr_array_add(problems, found[i]);
    return problems;
}

static char *layer_of(const char *name)
{
    Layer layer;
    return find_layer(name, &layer) ? g_strndup(name, layer.length) : NULL;
}

static GHashTable *group_by_layer(const MfsCatalogue *catalogue)
{
    GHashTable *layers =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; i < catalogue->entries->len; i++) {
        MfsEntry *entry = catalogue->entries->pdata[i];
        g_autofree char *layer = entry->kind == MFS_ENTRY_TENSOR ? layer_of(entry->name) : NULL;
        if (layer && !g_hash_table_contains(layers, layer))
            g_hash_table_insert(layers, g_strdup(layer), g_ptr_array_new());
        if (layer)
            g_ptr_array_add(g_hash_table_lookup(layers, layer), entry);
    }
    return layers;
}

static bool is_emptied(const GPtrArray *members, const MfsEdits *edits, const char *layer)
{
    for (guint i = 0; members && i < members->len; i++) {
        MfsEntryEdit edit = mfs_edits_get(edits, members->pdata[i]);
        if (edit.removed)
            continue;
        g_autofree char *now = layer_of(mfs_edits_name(edits, edit.entry));
        if (g_strcmp0(now, layer) == 0)
            return false;
    }
    return true;
}

/* Spares `rm -r` and `cp -r` on a mount a look at every tensor after each of their steps. */
static bool may_contradict(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                           GHashTable *seen_layers)
{
    const char *name = mfs_edits_name(edits, entry);
    if (is_head(name) || is_head(entry->name) || is_embedding(name))
        return true;
    GHashTable *layers = model->hugging_face->layers;
    g_autofree char *is = mfs_edits_get(edits, entry).removed ? NULL : layer_of(name);
    g_autofree char *was = entry->added ? NULL : layer_of(entry->name);
    if (is && !g_hash_table_contains(layers, is))
        return true;
    return was && g_hash_table_add(seen_layers, g_strdup(was)) &&
           is_emptied(g_hash_table_lookup(layers, was), edits, was);
}

static bool is_restoring(const MfsModel *model, const MfsEdits *edits, const GPtrArray *entries)
{
    g_autoptr(MfsJson) config = mfs_hugging_face_parse(model, edits, NULL);
    int64_t count = INT64_MAX;
    if (config && !read_layer_count(mfs_json_root(config), &count))
        count = INT64_MAX;
    for (guint i = 0; i < entries->len; i++) {
        const MfsEntry *entry = entries->pdata[i];
        Layer layer;
        if (!entry->added || !find_layer(mfs_edits_name(edits, entry), &layer) ||
            layer.number >= count)
            return false;
    }
    return true;
}

void mfs_hugging_face_warn(const MfsModel *model, const MfsEdits *edits, const GPtrArray *entries,
                           GPtrArray *warnings)
{
    MfsHuggingFace *folder = model->hugging_face;
    if (!folder || !folder->describes_model)
        return;
    if (!folder->layers)
        folder->layers = group_by_layer(model->catalogue);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    bool is_suspect = !entries;
    for (guint i = 0; !is_suspect && i < entries->len; i++)
        is_suspect = may_contradict(model, edits, entries->pdata[i], seen);
    if (!is_suspect || (entries && is_restoring(model, edits, entries)))
        return;
    g_autoptr(GPtrArray) after = mfs_hugging_face_find_contradictions(model, edits);
    g_autoptr(GPtrArray) before =
        after->len > 0 ? mfs_hugging_face_find_contradictions(model, NULL) : NULL;
    for (guint i = 0; i < after->len; i++)
        if (!g_ptr_array_find_with_equal_func(before, after->pdata[i], g_str_equal, NULL))
            g_ptr_array_add(warnings, g_strdup(after->pdata[i]));
}
