/* Which edits of tensors and folders these formats can take. */
#include "native.h"

#include "../layer_edit.h"
#include "modelfs/containers/hdf5/batch.h"
#include "modelfs/formats/optimizer.h"
#include "modelfs/model/name.h"

#include <string.h>

/* The entry's name below its folder, now or after `edits`; NULL if they take it out of there. */
static const char *own_name(const MfsEntry *entry, const MfsEdits *edits)
{
    const MfsEntry *within = entry->within;
    if (!edits)
        return mfs_name_below(entry->name, within ? within->name : "");
    return mfs_name_below(mfs_edits_name(edits, entry),
                          within ? mfs_edits_name(edits, within) : "");
}

static bool keeps_own_name(const MfsEntry *entry, const MfsEdits *edits)
{
    return g_strcmp0(own_name(entry, NULL), own_name(entry, edits)) == 0;
}

char *mfs_keras_new_name(const MfsKerasObject *object, const MfsEdits *edits)
{
    if (!object->folder || !mfs_edits_get(edits, object->folder).name ||
        keeps_own_name(object->folder, edits))
        return NULL;
    const char *name = own_name(object->folder, edits);
    return name ? mfs_name_to_text(name) : NULL;
}

bool mfs_keras_rename_is_move(const MfsModel *model, const MfsKerasObject *object)
{
    return model->layout == MFS_LAYOUT_STORED || !object->name;
}

static bool check_tensor(const MfsEntry *entry, const MfsEdits *edits, GError **error)
{
    const MfsKerasLink *link = entry->origin;
    MfsEntryEdit edit = mfs_edits_get(edits, entry);
    if (edit.removed)
        return entry->role == MFS_ROLE_OPTIMIZER || link->position == MFS_KERAS_AT_EXTRA ||
               mfs_refuse(error,
                          "Keras counts the variables of each layer and metric, and needs '%s'; "
                          "only the optimizer can be removed",
                          entry->name);
    if (!keeps_own_name(entry, edits))
        return mfs_refuse(error,
                          "this format numbers a layer's weights and stores no name for '%s'; "
                          "rename its layer instead",
                          entry->name);
    return !edit.values || mfs_hdf5_check_overwrite(link->node, error);
}

static bool is_attribute_name(const char *name)
{
    static const char *const reserved[] = {"vars", "layers", "metrics", NULL};
    return g_regex_match_simple("^(?!__)[A-Za-z_][A-Za-z0-9_]*$", name,
                                G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0) &&
           !g_strv_contains(reserved, name) && !g_str_has_suffix(name, "optimizer");
}

/* A group may follow an attribute that the user's code has renamed. No other move would load. */
static bool check_move(const MfsKerasNative *native, const MfsEntry *entry, const char *name,
                       GError **error)
{
    const MfsKerasObject *object = ((const MfsKerasLink *)entry->origin)->object;
    if (native->config)
        return mfs_refuse(error,
                          "Keras finds '%s' by its stored path, which follows from the config; "
                          "rename layers in the default layout",
                          entry->name);
    if (object->folder != entry || mfs_keras_object_is_listed(object) ||
        mfs_keras_object_is_layer_list(object))
        return mfs_refuse(error,
                          "Keras finds '%s' by class and position, not by a name; leave it, and "
                          "name the layer in your code",
                          entry->name);
    if (native->objects->has_backslashes)
        return mfs_refuse(error,
                          "the file has Windows paths, so '%s' is no one group; first run "
                          "`modelfs check --fix`",
                          entry->name);
    return is_attribute_name(name) ||
           mfs_refuse(error,
                      "'%s' cannot be the Python attribute that holds a layer; use letters, digits "
                      "and '_', and no name that Keras uses",
                      name);
}

/* Whether Keras chooses the object's name or path, whatever the file says. */
static bool is_named_by_keras(const MfsKerasObject *object)
{
    bool is_wrapped_layer = object->layer && g_str_equal(object->attribute, "layer");
    return object->role != MFS_ROLE_WEIGHT || (object->part && !is_wrapped_layer) ||
           (object->config && !object->layer);
}

static bool check_rename(const MfsModel *model, const MfsEntry *entry, const MfsEdits *edits,
                         GError **error)
{
    const MfsKerasNative *native = model->state;
    const MfsKerasObject *object = ((const MfsKerasLink *)entry->origin)->object;
    const char *name = own_name(entry, edits);
    if (is_named_by_keras(object))
        return mfs_refuse(
            error, "Keras names '%s' itself when it builds the model; rename a layer instead",
            entry->name);
    if (object->layer && model->layout != MFS_LAYOUT_STORED)
        return mfs_keras_check_layer_edit(object->layer, edits, !native->objects->is_keras3, error);
    if (!name || strchr(name, '/'))
        return mfs_refuse(error, "'%s' cannot leave the object that holds it; rename it in place",
                          entry->name);
    return mfs_keras_rename_is_move(model, object) ? check_move(native, entry, name, error)
                                                   : mfs_keras_check_name(name, false, error);
}

static bool check_folder(const MfsModel *model, const MfsEntry *entry, const MfsEdits *edits,
                         GError **error)
{
    const MfsKerasObject *object = ((const MfsKerasLink *)entry->origin)->object;
    if (!mfs_edits_get(edits, entry).removed)
        return keeps_own_name(entry, edits) || check_rename(model, entry, edits, error);
    if (entry->role == MFS_ROLE_OPTIMIZER || (!object->vars && !object->layer))
        return true;
    return mfs_refuse(error, "the model needs '%s'; to drop a layer, rebuild the model in Keras",
                      entry->name);
}

bool mfs_keras_native_check_edit(const MfsModel *model, const MfsEdits *edits,
                                 const MfsEntry *entry, GError **error)
{
    if (entry->added)
        return mfs_refuse(error,
                          "Keras would never load a new tensor '%s', since it goes by position; "
                          "add the weight in Keras",
                          entry->name);
    return entry->kind == MFS_ENTRY_TENSOR ? check_tensor(entry, edits, error)
                                           : check_folder(model, entry, edits, error);
}

/* Keras never reads the `name` attribute, which is all that such a rename changes. */
void mfs_keras_native_warn_of_edit(const MfsModel *model, const MfsEdits *edits,
                                   const MfsEntry *entry, GPtrArray *warnings)
{
    const MfsKerasObject *object = ((const MfsKerasLink *)entry->origin)->object;
    if (entry->kind != MFS_ENTRY_FOLDER || mfs_edits_get(edits, entry).removed ||
        (object->layer && *object->layer->name) || keeps_own_name(entry, edits) ||
        mfs_keras_rename_is_move(model, object))
        return;
    if (((const MfsKerasNative *)model->state)->config)
        mfs_keras_warn_named_by_code(entry->name, warnings);
    else
        mfs_keras_warn_of_no_config(warnings);
}

static const void *optimizer_of(G_GNUC_UNUSED const void *context, const MfsEntry *entry)
{
    const MfsKerasLink *link = entry->origin;
    return link->position == MFS_KERAS_AT_VARIABLE ? link->object->optimizer : NULL;
}

/* With another count of variables, Keras would quietly start the optimizer afresh. */
bool mfs_keras_native_check_all_edits(const MfsModel *model, const MfsEdits *edits, GError **error)
{
    return mfs_check_whole_optimizers(model->catalogue, edits, optimizer_of, NULL, error);
}
