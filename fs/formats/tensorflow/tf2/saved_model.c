#include "saved_model.h"

#include "layer_tree.h"
#include "tf2.h"

#include "../graph/vocabularies.h"
#include "../graph/writer.h"
#include "../signatures/signatures.h"

#include "modelfs/model/name.h"

#include <string.h>

const char *mfs_saved_model_scope(const MfsTf2Object *variable)
{
    if (variable->optimizer)
        return "optimizer";
    return variable->is_metric ? "metrics" : "";
}

static void mark_within_keras(MfsSavedModel *saved)
{
    const MfsTf2Objects *objects = saved->store.objects;
    saved->is_within_keras = g_new0(bool, objects->count);
    g_autoptr(GPtrArray) queue = g_ptr_array_new();
    for (size_t id = 0; id < objects->count; id++)
        if (mfs_tf2_object_is_keras(&objects->all[id]))
            g_ptr_array_add(queue, &objects->all[id]);
    for (guint next = 0; next < queue->len; next++) {
        const MfsTf2Object *object = queue->pdata[next];
        bool *mark = &saved->is_within_keras[mfs_tf2_object_id(objects, object)];
        for (uint32_t i = 0; !*mark && i < object->edge_count; i++)
            g_ptr_array_add(queue, object->edges[i].to);
        *mark = true;
    }
}

static bool add_value(MfsModel *model, MfsTf2Value *value, GString *name, GError **error)
{
    const MfsSavedModel *saved = model->state;
    if (!value || value->entry || value->is_copy || mfs_tf2_store_is_graph(value))
        return true;
    MfsEntry entry = mfs_tf2_store_describe(model, value, name);
    if (mfs_saved_layer_tree_holds(saved->layers, value)) {
        mfs_saved_layer_tree_place(saved->layers, value, &entry, name);
    } else if (entry.variable_name) {
        g_string_assign(name, mfs_saved_model_scope(value->object));
        mfs_name_append_key(name, entry.variable_name, strlen(entry.variable_name), '/');
        entry.name = name->str;
        entry.variable_name = NULL;
    }
    if (saved->layers && saved->layers->all->len > 0 && entry.role != MFS_ROLE_OTHER)
        entry.duplicate_harm = MFS_SAVED_DUPLICATE_HARM;
    value->entry = mfs_catalogue_add(model->catalogue, &entry, error);
    return value->entry;
}

/* Duplicates are numbered in the order of the model's own list, which is that of creation. */
static bool add_values(MfsModel *model, GError **error)
{
    const MfsTf2Objects *objects = ((const MfsTf2Store *)model->state)->objects;
    const MfsTf2Object *list = mfs_tf2_object_child(objects->all, "variables");
    g_autoptr(GString) name = g_string_new(NULL);
    for (uint32_t i = 0; list && i < list->edge_count; i++)
        if (!add_value(model, list->edges[i].to->value, name, error))
            return false;
    for (size_t id = 0; id < objects->count; id++)
        if (!add_value(model, objects->all[id].value, name, error))
            return false;
    for (size_t i = 0; i < objects->value_count; i++)
        if (!add_value(model, &objects->values[i], name, error))
            return false;
    return true;
}

static bool add_entries(MfsModel *model, GError **error)
{
    MfsSavedModel *saved = model->state;
    if (model->layout == MFS_LAYOUT_STORED)
        return mfs_tf2_store_add_all_stored(&saved->store, model, error);
    if (!saved->layers)
        return add_values(model, error);
    if (model->layout != MFS_LAYOUT_LAYERS)
        return add_values(model, error) && mfs_saved_layers_add_folders(saved->layers, error);
    if (!mfs_saved_layer_tree_add_folders(saved->layers, error) || !add_values(model, error))
        return false;
    mfs_saved_layer_tree_find_collisions(saved->layers);
    return true;
}

static void find_defects(MfsModel *model)
{
    const MfsTf2Objects *objects = ((const MfsTf2Store *)model->state)->objects;
    for (size_t id = 0; id < objects->count; id++) {
        if (!mfs_tf2_object_cannot_hold_slots(&objects->all[id]))
            continue;
        mfs_catalogue_add_finding(model->catalogue, MFS_FINDING_DEFECT, NULL,
                                  "a TF1 optimizer was saved with its slots, so loading fails with "
                                  "\"'_UserObject' object has no attribute 'add_slot'\"")
            ->repairable = true;
        return;
    }
}

/* Only Keras reads the records, so the variables are still of use without them. */
static bool read_layers(MfsModel *model, GError **error)
{
    MfsSavedModel *saved = model->state;
    g_autoptr(GError) problem = NULL;
    saved->layers = mfs_saved_layers_read(model, saved->store.objects, &problem);
    if (saved->layers) {
        mfs_saved_layers_add_documents(saved->layers);
    } else if (g_error_matches(problem, MFS_ERROR, MFS_ERROR_DAMAGED)) {
        mfs_catalogue_add_finding(model->catalogue, MFS_FINDING_DEFECT, NULL,
                                  "Keras cannot load the model: %s; tf.saved_model.load() can",
                                  problem->message);
    } else {
        g_propagate_error(error, g_steal_pointer(&problem));
        return false;
    }
    return true;
}

/* A lookup table is a resource, and the function that fills it is its child. */
static bool has_resources(const MfsTf2Objects *objects)
{
    for (size_t id = 0; id < objects->count; id++)
        if (mfs_tf2_object_child(&objects->all[id], "_initialize"))
            return true;
    return false;
}

static void describe(const MfsModel *model, MfsDescription *description)
{
    const MfsSavedModel *saved = model->state;
    description->writer = mfs_tf_describe_writer(saved->file, true);
    description->is_keras = saved->layers && saved->layers->all->len > 0;
}

static bool signatures(const MfsModel *model, GString *out, GError **error)
{
    const MfsSavedModel *saved = model->state;
    if (saved->file && !mfs_tf_signatures_of_saved_model(saved->file, out, error))
        return false;
    if (saved->layers && saved->layers->config)
        mfs_keras_append_signatures(saved->layers->config, out);
    return true;
}

static GBytes *accept_document(const MfsModel *model, const MfsEdits *edits,
                               const MfsDocument *document, GBytes *text, GError **error)
{
    const MfsSavedModel *saved = model->state;
    return mfs_saved_layers_accept(saved->layers, edits, document, text, error);
}

static GBytes *render_document(const MfsModel *model, const MfsEdits *edits,
                               const MfsDocument *document, GError **error)
{
    const MfsSavedModel *saved = model->state;
    return mfs_saved_layers_render(saved->layers, edits, document, error);
}

static void close_saved_model(void *state)
{
    MfsSavedModel *saved = state;
    mfs_saved_layers_free(saved->layers);
    mfs_tf2_store_clear(&saved->store);
    g_free(saved->is_within_keras);
    g_free(saved);
}

static const MfsBackend backend = {
    .kind = "TF2 SavedModel",
    .close = close_saved_model,
    .describe = describe,
    .signatures = signatures,
    .verify = mfs_tf2_store_verify,
    .check_edit = mfs_saved_model_check_edit,
    .check_all_edits = mfs_tf2_store_check_all_edits,
    .warn_of_edit = mfs_saved_model_warn_of_edit,
    .accept_document = accept_document,
    .render_document = render_document,
    .stage = mfs_saved_model_stage,
};

static bool open_files(MfsModel *model, bool is_text, GError **error)
{
    MfsSavedModel *saved = model->state;
    if (is_text)
        saved->store.why_only_values = "that needs the graph, which modelfs does not edit in "
                                       "saved_model.pbtxt; save the model in binary form";
    else
        saved->file = mfs_folder_open(model->folder, model->anchor, error);
    return (is_text || saved->file) &&
           (!mfs_folder_has(model->folder, MFS_FINGERPRINT_FILE) ||
            mfs_folder_open(model->folder, MFS_FINGERPRINT_FILE, error));
}

static bool check_has_values(const MfsModel *model, GError **error)
{
    const MfsTf2Store *store = model->state;
    for (size_t id = 0; !store->bundle && id < store->objects->count; id++)
        if (store->objects->all[id].is_variable)
            return mfs_damaged(error, "%s has variables, but variables/variables.index is missing",
                               model->anchor);
    return true;
}

bool mfs_tf2_open_saved_model(MfsModel *model, MfsBundle *bundle, const GPtrArray *graphs,
                              GError **error)
{
    MfsSavedModel *saved = g_new0(MfsSavedModel, 1);
    saved->store.bundle = bundle;
    model->state = saved;
    model->backend = &backend;
    if (!open_files(model, !graphs, error) ||
        !mfs_tf2_store_open(&saved->store, model, graphs, error) ||
        !check_has_values(model, error) || !read_layers(model, error))
        return false;
    mfs_tf2_objects_pair_keras3_copies(saved->store.objects);
    mark_within_keras(saved);
    find_defects(model);
    if (saved->file && has_resources(saved->store.objects))
        mfs_tf_add_vocabularies(model->catalogue, saved->file, true);
    return add_entries(model, error);
}
