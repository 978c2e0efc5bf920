/* A TF1 checkpoint or SavedModel: a bundle whose keys are the names, and the graphs that use it. */
#include "tf1.h"

#include "../graph/writer.h"
#include "graph_edit.h"
#include "graph_file.h"
#include "slots.h"
#include "usage.h"

#include "modelfs/formats/optimizer.h"

#include <string.h>

typedef struct {
    MfsBundle *bundle;
    MfsTf1GraphFile graph;
    MfsTf1Graphs *checked; /* loaded by the first check of an edit, and used up by staging */
    GHashTable *slots;     /* see slots.h; made for the first warning */
} Tf1Model;

static void close_model(void *state)
{
    Tf1Model *tf1 = state;
    mfs_tf1_graphs_free(tf1->checked);
    g_clear_pointer(&tf1->slots, g_hash_table_unref);
    mfs_bundle_free(tf1->bundle);
    g_free(tf1);
}

/* A folder that has an attribute is more than a name to a mount, so rmdir needs -o edit. */
static bool attributes(G_GNUC_UNUSED const MfsModel *model, const MfsEntry *entry,
                       MfsAttributeVisitor visit, void *context, G_GNUC_UNUSED GError **error)
{
    if (entry && entry->kind == MFS_ENTRY_FOLDER)
        visit(context, "op", entry->origin, strlen(entry->origin));
    return true;
}

static void describe(const MfsModel *model, MfsDescription *description)
{
    const Tf1Model *tf1 = model->state;
    description->writer = mfs_tf_describe_writer(tf1->graph.file, tf1->graph.is_saved_model);
}

static bool signatures(const MfsModel *model, GString *out, GError **error)
{
    const Tf1Model *tf1 = model->state;
    return mfs_tf1_graph_file_signatures(&tf1->graph, out, error);
}

static bool verify(const MfsModel *model, MfsDamageVisitor visit, void *context, GError **error)
{
    const Tf1Model *tf1 = model->state;
    return !tf1->bundle || mfs_bundle_verify(tf1->bundle, model->catalogue, visit, context, error);
}

/* Leaves `checked` NULL for a checkpoint that has no graph. */
static bool prepare_key_change(const MfsModel *model, GError **error)
{
    Tf1Model *tf1 = model->state;
    if (tf1->graph.why_unusable)
        return mfs_refuse(error, "%s", tf1->graph.why_unusable);
    if (mfs_bundle_object_graph(tf1->bundle))
        return mfs_refuse(error, "the keys of this TF1 SavedModel are paths in a Keras object "
                                 "graph; load it in Keras and save it as .h5 or with model.save");
    if (tf1->checked || !tf1->graph.file)
        return true;
    tf1->checked = mfs_tf1_graphs_load(tf1->graph.file, tf1->graph.is_saved_model, model->catalogue,
                                       MFS_POOL_FOR_EDITING, error);
    if (tf1->checked)
        mfs_tf1_usage_trace(tf1->checked);
    return tf1->checked != NULL;
}

/* Saver({"w:0": w}) makes keys that are no node's name. They may move, if no node does. */
static bool is_free_form(const Tf1Model *tf1, const MfsEntry *entry, const char *name)
{
    for (const MfsTf1Variable *variable = mfs_tf1_graphs_targets(tf1->checked, entry).variables;
         variable; variable = variable->next)
        if (variable->has_default_key)
            return false;
    return !entry->added && !mfs_tf_check_node_name(entry->name, NULL) && !strchr(name, '%') &&
           strcmp(name, MFS_OBJECT_GRAPH_KEY) != 0;
}

static bool check_name(const Tf1Model *tf1, const MfsEntry *entry, const char *name, GError **error)
{
    return is_free_form(tf1, entry, name) || mfs_tf_check_node_name(name, error);
}

static bool check_addition(const Tf1Model *tf1, const MfsEntryEdit *entry_edit, GError **error)
{
    if (tf1->graph.is_saved_model)
        return mfs_refuse(error, "a SavedModel loads only the variables of its graph; add the "
                                 "variable in code and export the model again");
    return check_name(tf1, entry_edit->entry,
                      entry_edit->name ? entry_edit->name : entry_edit->entry->name, error) &&
           mfs_bundle_check_addition(&entry_edit->entry->tensor, error);
}

static bool check_edit(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                       GError **error)
{
    const Tf1Model *tf1 = model->state;
    MfsEntryEdit entry_edit = mfs_edits_get(edits, entry);
    if (entry->added)
        return entry_edit.removed || check_addition(tf1, &entry_edit, error);
    if (entry_edit.removed)
        return prepare_key_change(model, error) &&
               mfs_tf1_usage_check_removal(tf1->checked, entry, error);
    if (entry_edit.values && !mfs_bundle_check_overwrite(entry->origin, error))
        return false;
    return !entry_edit.name ||
           (prepare_key_change(model, error) && check_name(tf1, entry, entry_edit.name, error) &&
            mfs_tf1_graphs_check_rename(tf1->checked, edits, entry, error));
}

static bool check_all_edits(const MfsModel *model, const MfsEdits *edits, GError **error)
{
    return mfs_check_whole_optimizers(model->catalogue, edits, NULL, NULL, error);
}

static void warn_of_edit(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                         GPtrArray *warnings)
{
    Tf1Model *tf1 = model->state;
    if (!tf1->slots)
        tf1->slots = mfs_tf1_slots_index(model->catalogue);
    mfs_tf1_slots_warn(tf1->slots, model, edits, entry, warnings);
}

/* A name that check_name() has passed is its own key. An added tensor is kept in `added`. */
static void edit_bundle(MfsBundleEdit *edit, const MfsEdits *edits, const MfsEntryEdit *entry_edit,
                        MfsTensor *added)
{
    const MfsEntry *entry = entry_edit->entry;
    const char *key = mfs_edits_name(edits, entry);
    if (entry->added && !entry_edit->removed) {
        *added = mfs_edits_tensor(edits, entry);
        mfs_bundle_edit_add(edit, key, strlen(key), added);
    } else if (!entry->added && entry_edit->removed) {
        mfs_bundle_edit_remove(edit, entry->origin);
    } else if (!entry->added) {
        if (entry_edit->name)
            mfs_bundle_edit_rename(edit, entry->origin, key, strlen(key));
        if (entry_edit->values)
            mfs_bundle_edit_overwrite(edit, entry->origin, entry_edit->values);
    }
}

static bool stage(const MfsModel *model, const MfsEdits *edits, MfsCommit *commit, GError **error)
{
    Tf1Model *tf1 = model->state;
    g_autoptr(GPtrArray) entry_edits = mfs_edits_list(edits);
    if (entry_edits->len == 0)
        return true;
    g_autofree MfsTensor *added = g_new0(MfsTensor, entry_edits->len);
    g_autoptr(MfsBundleEdit) edit = mfs_bundle_edit_new(tf1->bundle);
    bool keys_change = false;
    for (guint i = 0; i < entry_edits->len; i++) {
        const MfsEntryEdit *entry_edit = entry_edits->pdata[i];
        if (entry_edit->entry->kind == MFS_ENTRY_TENSOR)
            edit_bundle(edit, edits, entry_edit, &added[i]);
        keys_change |= !entry_edit->entry->added && (entry_edit->name || entry_edit->removed);
    }
    if (!keys_change || !tf1->graph.file)
        return mfs_bundle_edit_stage(edit, commit, error);

    if (!prepare_key_change(model, error))
        return false;
    /* The graph may yet refuse, so it is edited before any weights are copied. */
    g_autoptr(MfsTf1Graphs) graphs = g_steal_pointer(&tf1->checked);
    ProtobufCBinaryData bytes;
    return mfs_tf1_graphs_edit(graphs, edits, &bytes, error) &&
           mfs_bundle_edit_stage(edit, commit, error) &&
           mfs_commit_write(commit, mfs_file_name(tf1->graph.file), bytes.data, bytes.len, error);
}

#define BACKEND(name)                                                                              \
    {                                                                                              \
        .kind = (name), .close = close_model, .describe = describe, .attributes = attributes,      \
        .signatures = signatures, .verify = verify, .check_edit = check_edit,                      \
        .check_all_edits = check_all_edits, .warn_of_edit = warn_of_edit, .stage = stage,          \
    }

static const MfsBackend checkpoint_backend = BACKEND("TF1 checkpoint");
static const MfsBackend saved_model_backend = BACKEND("TF1 SavedModel");

static bool open_model(MfsModel *model, const MfsBackend *backend, MfsBundle *bundle,
                       const char *graph_name, GError **error)
{
    Tf1Model *tf1 = g_new0(Tf1Model, 1);
    tf1->bundle = bundle;
    model->state = tf1;
    model->backend = backend;
    g_autoptr(GString) name = g_string_new(NULL);
    for (size_t i = 0; i < mfs_bundle_count(bundle); i++) {
        MfsEntry entry = mfs_bundle_describe(mfs_bundle_at(bundle, i), model->catalogue, name);
        if (!mfs_catalogue_add(model->catalogue, &entry, error))
            return false;
    }
    return mfs_tf1_graph_file_open(&tf1->graph, model, graph_name, backend == &saved_model_backend,
                                   error);
}

bool mfs_tf1_open_checkpoint(MfsModel *model, MfsBundle *bundle, const char *prefix, GError **error)
{
    g_autofree char *graph_name = g_strconcat(prefix, ".meta", NULL);
    return open_model(model, &checkpoint_backend, bundle, graph_name, error);
}

bool mfs_tf1_open_saved_model(MfsModel *model, MfsBundle *bundle, GError **error)
{
    return open_model(model, &saved_model_backend, bundle, model->anchor, error);
}
