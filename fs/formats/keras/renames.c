/* Collects renames. splice.c applies them. */
#include "renames.h"

#include "modelfs/base/escape.h"
#include "modelfs/formats/documents.h"
#include "modelfs/model/name.h"
#include "splice.h"

struct MfsKerasRenames {
    char *name;
    GHashTable *within; /* old name -> MfsKerasRenames */
};

MfsKerasRenames *mfs_keras_renames_new(void)
{
    MfsKerasRenames *renames = g_new0(MfsKerasRenames, 1);
    renames->within = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                            (GDestroyNotify)mfs_keras_renames_free);
    return renames;
}

void mfs_keras_renames_free(MfsKerasRenames *renames)
{
    if (!renames)
        return;
    g_hash_table_unref(renames->within);
    g_free(renames->name);
    g_free(renames);
}

static MfsKerasRenames *make_part(MfsKerasRenames *root, const MfsKerasLayer *layer)
{
    if (!layer->parent)
        return root;
    MfsKerasRenames *outer = make_part(root, layer->parent);
    MfsKerasRenames *part = g_hash_table_lookup(outer->within, layer->name);
    if (!part) {
        part = mfs_keras_renames_new();
        g_hash_table_insert(outer->within, g_strdup(layer->name), part);
    }
    return part;
}

void mfs_keras_renames_set(MfsKerasRenames *root, const MfsKerasLayer *layer, const char *name)
{
    if (g_str_equal(name, layer->name))
        return;
    MfsKerasRenames *part = make_part(root, layer);
    g_free(part->name);
    part->name = g_strdup(name);
}

const MfsKerasRenames *mfs_keras_renames_within(const MfsKerasRenames *renames, const char *name)
{
    return renames ? g_hash_table_lookup(renames->within, name) : NULL;
}

const char *mfs_keras_renames_name(const MfsKerasRenames *renames)
{
    return renames ? renames->name : NULL;
}

bool mfs_keras_renames_is_empty(const MfsKerasRenames *renames)
{
    return !renames || (!renames->name && g_hash_table_size(renames->within) == 0);
}

MfsKerasRenames *mfs_keras_renames_invert(const MfsKerasRenames *renames, const char *old_name)
{
    MfsKerasRenames *inverse = mfs_keras_renames_new();
    if (!renames)
        return inverse;
    inverse->name = renames->name ? g_strdup(old_name) : NULL;
    GHashTableIter parts;
    gpointer name = NULL;
    gpointer value = NULL;
    g_hash_table_iter_init(&parts, renames->within);
    while (g_hash_table_iter_next(&parts, &name, &value)) {
        const MfsKerasRenames *part = value;
        g_hash_table_insert(inverse->within, g_strdup(part->name ? part->name : name),
                            mfs_keras_renames_invert(part, name));
    }
    return inverse;
}

char *mfs_keras_edited_name(const MfsKerasLayer *layer, const MfsEdits *edits)
{
    if (!layer->folder)
        return g_strdup(layer->name);
    const MfsKerasLayer *outer = layer->parent;
    while (outer && !(outer->folder && mfs_name_below(layer->folder->name, outer->folder->name)))
        outer = outer->parent;
    const char *was = mfs_name_below(layer->folder->name, outer ? outer->folder->name : "");
    const char *is = mfs_name_below(mfs_edits_name(edits, layer->folder),
                                    outer ? mfs_edits_name(edits, outer->folder) : "");
    if (!is)
        return NULL;
    if (g_strcmp0(was, is) == 0)
        return g_strdup(layer->name);
    /* Such a byte would be lost in the key: keep it escaped, which makes the name illegal. */
    if (mfs_name_component_has(is, '/') || mfs_name_component_has(is, '\0'))
        return g_strdup(is);
    return mfs_name_to_text(is);
}

bool mfs_keras_refuse_layer_removal(const char *name, GError **error)
{
    return mfs_refuse(
        error, "the model needs its layer '%s'; to drop a layer, rebuild the model in Keras", name);
}

bool mfs_keras_check_layer_edit(const MfsKerasLayer *layer, const MfsEdits *edits, bool allow_slash,
                                GError **error)
{
    const char *path = layer->folder->name;
    if (mfs_edits_get(edits, layer->folder).removed)
        return mfs_keras_refuse_layer_removal(path, error);
    g_autofree char *name = mfs_keras_edited_name(layer, edits);
    if (!name)
        return mfs_refuse(
            error, "the layer '%s' cannot leave the model that holds it; rename it in place", path);
    if (g_str_equal(name, layer->name))
        return true;
    if (layer->is_ambiguous)
        return mfs_refuse(error,
                          "two layers are called '%s', and the config does not show which one its "
                          "references mean; rebuild the model in Keras, and copy the weights over",
                          layer->name);
    return mfs_keras_check_layer_name(layer->class_name, name, allow_slash, error);
}

bool mfs_keras_check_layer_name(const char *class_name, const char *name, bool allow_slash,
                                GError **error)
{
    if (g_str_equal(class_name, "TensorFlowOpLayer") &&
        !g_str_has_prefix(name, MFS_KERAS_OP_PREFIX))
        return mfs_refuse(error,
                          "Keras begins the name of the layer '%s' with " MFS_KERAS_OP_PREFIX
                          " on every load; choose a name that begins so",
                          name);
    return mfs_keras_check_name(name, allow_slash, error);
}

GBytes *mfs_keras_accept_name(GBytes *text, bool allow_slash, GError **error)
{
    g_autoptr(GString) name = g_string_new(NULL);
    size_t size = 0;
    const char *bytes = g_bytes_get_data(text, &size);
    mfs_escape_append(name, bytes ? bytes : "", size, ""); /* so that a NUL does not end it */
    return mfs_keras_check_name(name->str, allow_slash, error) ? g_bytes_ref(text) : NULL;
}

MfsKerasRenames *mfs_keras_renames_from_edits(const MfsKerasConfig *config,
                                              const MfsCatalogue *catalogue, const MfsEdits *edits)
{
    MfsKerasRenames *renames = mfs_keras_renames_new();
    g_autofree char *model_name = mfs_documents_written_name(catalogue, edits);
    if (model_name)
        mfs_keras_renames_set(renames, config->model, model_name);
    for (guint i = 1; i < config->all->len; i++) {
        const MfsKerasLayer *layer = config->all->pdata[i];
        g_autofree char *name = mfs_keras_edited_name(layer, edits);
        if (name)
            mfs_keras_renames_set(renames, layer, name);
    }
    return renames;
}
