#include "layer_edit.h"

#include "record.h"

#include "modelfs/formats/documents.h"
#include "modelfs/model/name.h"

bool mfs_keras_check_name(const char *name, bool allow_slash, GError **error)
{
    bool legal = g_ascii_isalnum(*name);
    for (const char *at = name; legal && *at; at++)
        legal = g_ascii_isalnum(*at) || strchr("_.-", *at) || (allow_slash && *at == '/');
    if (legal)
        return true;
    if (!allow_slash && strchr(name, '/'))
        return mfs_refuse(error,
                          "Keras 3 takes no '/' in the name '%s'; leave the layer in its model's "
                          "folder",
                          name);
    return mfs_refuse(error,
                      "Keras would reject the name '%s'; begin with a letter or a digit, and go on "
                      "with those, '_', '.' and '-'",
                      name);
}

bool mfs_keras_check_layer_name(const char *class_name, const char *name, bool allow_slash,
                                GError **error)
{
    if (g_str_equal(class_name, MFS_KERAS_OP_CLASS) && !g_str_has_prefix(name, MFS_KERAS_OP_PREFIX))
        return mfs_refuse(error,
                          "Keras begins the name of the layer '%s' with " MFS_KERAS_OP_PREFIX
                          " on every load; choose a name that begins so",
                          name);
    return mfs_keras_check_name(name, allow_slash, error);
}

bool mfs_keras_refuse_layer_removal(const char *name, GError **error)
{
    return mfs_refuse(
        error, "the model needs its layer '%s'; to drop a layer, rebuild the model in Keras", name);
}

void mfs_keras_warn_named_by_code(const char *name, GPtrArray *warnings)
{
    g_ptr_array_add(warnings, g_strdup_printf("the layer '%s' is in no config, so the code that "
                                              "makes it names it again on load; rename it in that "
                                              "code too",
                                              name));
}

void mfs_keras_warn_of_no_config(GPtrArray *warnings)
{
    g_ptr_array_add(warnings, g_strdup("the file holds weights and no config, so the code that "
                                       "builds the model names its layers; rename them there too"));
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
    /* Unescaped, such a byte would pass unnoticed. Its escape makes the name illegal. */
    if (mfs_name_component_has(is, '/') || mfs_name_component_has(is, '\0'))
        return g_strdup(is);
    return mfs_name_to_text(is);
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
    if (mfs_keras_layer_is_inseparable(layer))
        return mfs_refuse(error,
                          "two layers are called '%s', and the config does not show which one its "
                          "references mean; rebuild the model in Keras, and copy the weights over",
                          layer->name);
    return mfs_keras_check_layer_name(layer->class_name, name, allow_slash, error);
}

MfsKerasRenames *mfs_keras_renames_from_edits(const MfsKerasConfig *config,
                                              const MfsCatalogue *catalogue, const MfsEdits *edits)
{
    if (!config)
        return NULL;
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

const char *mfs_keras_duplicate_harm(bool is_inseparable)
{
    return is_inseparable
               ? "Keras cannot tell these layers apart, and the file does not show which "
                 "is which; rebuild the model in Keras, and copy the weights over"
               : "Keras cannot tell these layers apart";
}
