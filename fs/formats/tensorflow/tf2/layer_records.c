/* Shows the root's record under meta/, and carries edits into every record that they concern. */
#include "layers.h"

#include "../../keras/documents.h"
#include "../../keras/rename_json.h"
#include "modelfs/containers/protobuf/repeated.h"
#include "modelfs/formats/documents.h"
#include "saved_file.h"

#include <string.h>

/* The record as an .h5 file has it, without the loader's notes. */
static GBytes *config_text(const MfsKerasLayer *model)
{
    GString *text = g_string_new("{\"class_name\":");
    mfs_json_append_string(text, model->class_name, strlen(model->class_name));
    g_autofree char *config = mfs_json_text(model->config);
    g_string_append_printf(text, ",\"config\":%s}", config);
    return g_string_free_to_bytes(text);
}

/* `config` is a parse of the root's record. */
static void mark_weights(const MfsSavedLayers *layers, const MfsKerasConfig *config)
{
    g_autoptr(GHashTable) pairs = mfs_saved_layers_pair(layers, layers->root, config);
    for (guint i = 0; i < config->all->len; i++) {
        const MfsSavedLayer *saved = g_hash_table_lookup(pairs, config->all->pdata[i]);
        const MfsTf2Object *list = saved ? mfs_tf2_object_child(saved->object, "variables") : NULL;
        if (list && list->edge_count > 0)
            mfs_keras_layer_mark_weights(config->all->pdata[i]);
    }
}

/* The root's record in the form in which written text arrives, so that the two can be compared. */
static MfsKerasConfig *parse_compact(const MfsSavedLayers *layers, GError **error)
{
    g_autoptr(GBytes) text = mfs_json_compact(layers->config->json);
    MfsKerasConfig *config = mfs_keras_config_parse(text, error);
    if (config)
        mark_weights(layers, config);
    return config;
}

void mfs_saved_layers_add_documents(MfsSavedLayers *layers)
{
    if (!layers->root)
        return;
    const MfsKerasLayer *model = layers->config->model;
    mark_weights(layers, layers->config);
    mfs_documents_add_name(layers->catalogue, model->name);
    if (mfs_json_count(model->config) > 0) {
        g_autoptr(GBytes) text = config_text(model);
        mfs_catalogue_add_text(layers->catalogue, MFS_DOCUMENT_JSON, MFS_KERAS_CONFIG, text);
    }
    const MfsJsonValue *training = mfs_json_get(model->record, "training_config");
    if (mfs_json_is(training, MFS_JSON_OBJECT)) {
        size_t size = 0;
        const char *span = mfs_json_span(training, &size);
        g_autoptr(GBytes) text = g_bytes_new(span, size);
        mfs_catalogue_add_text(layers->catalogue, MFS_DOCUMENT_JSON, MFS_KERAS_TRAINING_CONFIG,
                               text);
    }
}

/* What `names` means for `config`, which describes `top`. */
static MfsKerasRenames *renames_for(const MfsSavedLayers *layers, const MfsSavedLayer *top,
                                    const MfsKerasConfig *config, GHashTable *names)
{
    MfsKerasRenames *renames = mfs_keras_renames_new();
    g_autoptr(GHashTable) pairs = mfs_saved_layers_pair(layers, top, config);
    for (guint i = 0; i < config->all->len; i++) {
        const MfsKerasLayer *described = config->all->pdata[i];
        const char *name = g_hash_table_lookup(names, g_hash_table_lookup(pairs, described));
        if (name)
            mfs_keras_renames_set(renames, described, name);
    }
    return renames;
}

/* Only the record of a model that has a config says which Keras wrote it. */
static MfsKerasVersion keras_version(const MfsSavedLayers *layers)
{
    const MfsJsonValue *record = layers->config ? layers->config->model->record : NULL;
    g_autofree char *text = mfs_json_string(mfs_json_get(record, "keras_version"), NULL);
    return mfs_keras_version_parse(text);
}

/* `stored` is the root's record, or NULL if the root is not of Keras. */
static MfsKerasDocuments documents_of(const MfsSavedLayers *layers, const MfsEdits *edits,
                                      const MfsKerasConfig *stored)
{
    g_autoptr(GHashTable) names = mfs_saved_layers_new_names(layers, edits);
    return (MfsKerasDocuments){
        .catalogue = layers->catalogue,
        .edits = edits,
        .stored = stored,
        .renames = stored ? renames_for(layers, layers->root, stored, names) : NULL,
        .binding = MFS_KERAS_BOUND_BY_NAME,
        .version = keras_version(layers),
    };
}

static bool check_only_config(GBytes *text, GError **error)
{
    g_autoptr(MfsJson) json = mfs_json_parse(text, error);
    if (!json)
        return false;
    const MfsJsonValue *record = mfs_json_root(json);
    if (mfs_json_count(record) == 2 && mfs_json_get(record, "class_name") &&
        mfs_json_get(record, "config"))
        return true;
    return mfs_refuse(
        error, "a SavedModel keeps just class_name and config at the top of " MFS_KERAS_CONFIG
               "; write those two");
}

GBytes *mfs_saved_layers_accept(const MfsSavedLayers *layers, const MfsEdits *edits,
                                const MfsDocument *document, GBytes *text, GError **error)
{
    g_autoptr(MfsKerasConfig) stored = parse_compact(layers, error);
    if (!stored ||
        (g_str_equal(document->name, MFS_KERAS_CONFIG) && !check_only_config(text, error)))
        return NULL;
    g_auto(MfsKerasDocuments) documents = documents_of(layers, edits, stored);
    return mfs_keras_documents_accept(&documents, document, text, error);
}

GBytes *mfs_saved_layers_render(const MfsSavedLayers *layers, const MfsEdits *edits,
                                const MfsDocument *document, GError **error)
{
    g_auto(MfsKerasDocuments) documents = documents_of(layers, edits, layers->config);
    return mfs_keras_documents_render(&documents, document, error);
}

/* Rewriting */

typedef struct {
    const MfsSavedLayers *layers;
    GHashTable *names;
    GBytes *training_config; /* the root's, with the renames; NULL to rename in the stored one */
    MfsKerasConfig *old_config;
    MfsKerasConfig *config; /* as written */
    GHashTable *written;    /* from a saved layer to its part of that, where it has changed */
    GHashTable *stored;     /* from a saved layer to its part of the config as it was */
    GHashTable *records;    /* from an object's id to its new record in keras_metadata.pb */
} Rewriting;

static void rewriting_clear(Rewriting *rewriting)
{
    g_hash_table_unref(rewriting->names);
    g_bytes_unref(rewriting->training_config);
    g_clear_pointer(&rewriting->old_config, mfs_keras_config_free);
    g_clear_pointer(&rewriting->config, mfs_keras_config_free);
    g_hash_table_unref(rewriting->written);
    g_hash_table_unref(rewriting->stored);
    g_hash_table_unref(rewriting->records);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rewriting, rewriting_clear)

static bool find_written_layers(Rewriting *rewriting, GBytes *text, GError **error)
{
    const MfsSavedLayers *layers = rewriting->layers;
    MfsKerasConfig *old = rewriting->old_config = parse_compact(layers, error);
    rewriting->config = old ? mfs_keras_config_parse(text, error) : NULL;
    if (!rewriting->config)
        return false;
    g_autoptr(GHashTable) before = mfs_saved_layers_pair(layers, layers->root, old);
    g_autoptr(GHashTable) after = mfs_saved_layers_pair(layers, layers->root, rewriting->config);
    for (guint i = 0; i < old->all->len; i++) {
        MfsKerasLayer *stored = old->all->pdata[i];
        g_hash_table_insert(rewriting->stored, g_hash_table_lookup(before, stored), stored);
    }
    for (guint i = 0; i < rewriting->config->all->len; i++) {
        MfsKerasLayer *written = rewriting->config->all->pdata[i];
        MfsSavedLayer *saved = g_hash_table_lookup(after, written);
        const MfsKerasLayer *stored = saved ? g_hash_table_lookup(rewriting->stored, saved) : NULL;
        if (stored && !mfs_json_same_text(stored->record, written->record))
            g_hash_table_insert(rewriting->written, saved, written);
    }
    return true;
}

static void splice_value(MfsJsonSplice *splice, const MfsJsonValue *old, const MfsJsonValue *new)
{
    g_autofree char *text = mfs_json_text(new);
    if (old && new)
        mfs_json_splice_raw(splice, old, text);
}

/* Keras builds each layer from its own record, in which some settings also override its config. */
static void splice_config(MfsJsonSplice *splice, const MfsJsonValue *record,
                          const MfsKerasLayer *stored, const MfsKerasLayer *written)
{
    const MfsJsonValue *copies[] = {record, mfs_json_get(record, "model_config")};
    for (size_t i = 0; i < G_N_ELEMENTS(copies); i++) {
        splice_value(splice, mfs_json_get(copies[i], "config"), written->config);
        splice_value(splice, mfs_json_get(copies[i], "class_name"),
                     mfs_json_get(written->record, "class_name"));
    }
    static const char *const overrides[] = {"trainable", "dtype", "stateful", "batch_input_shape"};
    for (size_t i = 0; i < G_N_ELEMENTS(overrides); i++) {
        const MfsJsonValue *value = mfs_json_get(written->config, overrides[i]);
        if (!mfs_json_same_text(value, mfs_json_get(stored->config, overrides[i])))
            splice_value(splice, mfs_json_get(record, overrides[i]), value);
    }
}

static GBytes *apply_config(const Rewriting *rewriting, const MfsSavedLayer *layer, GBytes *text,
                            GError **error)
{
    const MfsKerasLayer *written = g_hash_table_lookup(rewriting->written, layer);
    if (!written)
        return g_bytes_ref(text);
    g_autoptr(MfsJson) json = mfs_json_parse(text, error);
    if (!json)
        return NULL;
    g_autoptr(MfsJsonSplice) splice = mfs_json_splice_new(json);
    splice_config(splice, mfs_json_root(json), g_hash_table_lookup(rewriting->stored, layer),
                  written);
    return mfs_json_splice_apply(splice);
}

static GBytes *apply_training_config(const Rewriting *rewriting, const MfsSavedLayer *layer,
                                     GBytes *text, GError **error)
{
    if (layer != rewriting->layers->root || !rewriting->training_config)
        return g_bytes_ref(text);
    g_autoptr(MfsJson) json = mfs_json_parse(text, error);
    g_autoptr(MfsJson) settings = json ? mfs_json_parse(rewriting->training_config, error) : NULL;
    if (!settings)
        return NULL;
    g_autoptr(MfsJsonSplice) splice = mfs_json_splice_new(json);
    splice_value(splice, mfs_json_get(mfs_json_root(json), "training_config"),
                 mfs_json_root(settings));
    return mfs_json_splice_apply(splice);
}

/* Layers in different scopes can be given one name without meeting in the tree. */
static bool check_members(const MfsSavedLayer *model, GHashTable *names, GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    GHashTableIter members;
    g_hash_table_iter_init(&members, model->members);
    for (void *old, *member; g_hash_table_iter_next(&members, &old, &member);) {
        char *name = g_hash_table_lookup(names, member);
        if (!g_hash_table_add(seen, name ? name : old))
            return mfs_refuse(error, "two layers of '%s' would be called '%s'; choose another name",
                              model->name, name ? name : (char *)old);
    }
    return true;
}

/* Gives no `new` record if it stays as it is. */
static bool rewrite_record(const Rewriting *rewriting, const MfsSavedLayer *layer, GBytes *old,
                           GBytes **new, GError **error)
{
    if (!old)
        return true;
    g_autoptr(GBytes) text = apply_config(rewriting, layer, old, error);
    const MfsSavedLayers *layers = rewriting->layers;
    bool is_parsed = layer == layers->root && text == mfs_saved_layer_record(layer);
    g_autoptr(MfsKerasConfig) fresh =
        text && !is_parsed ? mfs_keras_config_parse(text, error) : NULL;
    const MfsKerasConfig *config = is_parsed ? layers->config : fresh;
    if (!text || !config)
        return false;
    g_autoptr(MfsKerasRenames) renames = renames_for(layers, layer, config, rewriting->names);
    g_autoptr(MfsJsonSplice) splice = mfs_json_splice_new(config->json);
    mfs_keras_splice_record(splice, mfs_json_root(config->json), renames, keras_version(layers));
    g_autoptr(GBytes) renamed = mfs_json_splice_apply(splice);
    g_autoptr(GBytes) complete = apply_training_config(rewriting, layer, renamed, error);
    if (complete && !g_bytes_equal(complete, old))
        *new = g_bytes_ref(complete);
    return complete != NULL;
}

static bool may_change(const Rewriting *rewriting, const MfsSavedLayer *layer)
{
    return layer == rewriting->layers->root || layer->members || layer->holds_layers ||
           g_hash_table_contains(rewriting->names, layer) ||
           g_hash_table_contains(rewriting->written, layer);
}

static bool rewrite_layer(Rewriting *rewriting, const MfsSavedLayer *layer, MfsTf2Changes *changes,
                          GError **error)
{
    if (!layer->object || !may_change(rewriting, layer))
        return true;
    GBytes *record = NULL;
    if ((layer->members && !check_members(layer, rewriting->names, error)) ||
        !rewrite_record(rewriting, layer, layer->object_record,
                        &mfs_tf2_change_of(changes, layer->object)->metadata, error) ||
        !rewrite_record(rewriting, layer, layer->record, &record, error))
        return false;
    if (record)
        g_hash_table_insert(rewriting->records,
                            GINT_TO_POINTER(mfs_tf2_object_id(changes->objects, layer->object)),
                            record);
    return true;
}

static bool edit_keras_object(const void *records, G_GNUC_UNUSED size_t position, void *node,
                              G_GNUC_UNUSED MfsPool *pool)
{
    Tf__KerasObject *object = node;
    GBytes *record = g_hash_table_lookup((GHashTable *)records, GINT_TO_POINTER(object->node_id));
    if (record)
        object->metadata = mfs_proto_borrow(record);
    return record;
}

static bool rewrite_file(const Rewriting *rewriting, GBytes **file, GError **error)
{
    if (g_hash_table_size(rewriting->records) == 0)
        return true;
    MfsRepeated nodes = {MFS_FIELD_NODES, &tf__keras_object__descriptor};
    MfsMemberEditor editor = {edit_keras_object, .context = rewriting->records};
    *file = mfs_repeated_rewrite(rewriting->layers->file, nodes, editor, error);
    return *file || mfs_fail_within(error, MFS_KERAS_METADATA_FILE ": ");
}

/* The new config is only checked here, since each layer's record takes its own part of it. */
static bool stage_documents(Rewriting *rewriting, const MfsEdits *edits, GError **error)
{
    const MfsSavedLayers *layers = rewriting->layers;
    g_auto(MfsKerasDocuments) documents = documents_of(layers, edits, layers->config);
    g_auto(MfsKerasNewDocuments) new = {0};
    if (!mfs_keras_documents_stage(&documents, &new, error))
        return false;
    rewriting->training_config = g_steal_pointer(&new.training_config_text);
    if (rewriting->training_config ||
        !mfs_documents_written(layers->catalogue, edits, MFS_KERAS_TRAINING_CONFIG))
        return true;
    /* What was written and the renames cancel out, so the renames alone must not apply. */
    const MfsDocument *stored =
        mfs_catalogue_document(layers->catalogue, MFS_KERAS_TRAINING_CONFIG);
    rewriting->training_config = mfs_data_load(&stored->data, UINT64_MAX, error);
    return rewriting->training_config != NULL;
}

bool mfs_saved_layers_rewrite(const MfsSavedLayers *layers, const MfsEdits *edits,
                              MfsTf2Changes *changes, GBytes **file, GError **error)
{
    g_auto(Rewriting) rewriting = {
        .layers = layers,
        .names = mfs_saved_layers_new_names(layers, edits),
        .written = g_hash_table_new(NULL, NULL),
        .stored = g_hash_table_new(NULL, NULL),
        .records = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_bytes_unref),
    };
    GBytes *config = mfs_documents_written(layers->catalogue, edits, MFS_KERAS_CONFIG);
    if (!stage_documents(&rewriting, edits, error))
        return false;
    if (!config && !rewriting.training_config && g_hash_table_size(rewriting.names) == 0)
        return true;
    if (config && !find_written_layers(&rewriting, config, error))
        return false;
    for (guint i = 0; i < layers->all->len; i++)
        if (!rewrite_layer(&rewriting, layers->all->pdata[i], changes, error))
            return false;
    return rewrite_file(&rewriting, file, error);
}
