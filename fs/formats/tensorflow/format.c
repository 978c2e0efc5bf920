/* The row for TensorFlow: tells its kinds of model apart, and opens what they have in common. */
#include "claim.h"
#include "tf1/tf1.h"
#include "tf2/saved_file.h"
#include "tf2/tf2.h"

#include "modelfs/formats/documents.h"

#include <string.h>

#define SAVED_MODEL_PREFIX "variables/variables"

/* A model that has lost some shards opens without their tensors. One that has lost all fails. */
static bool check_shards(MfsModel *model, const MfsBundle *bundle, GError **error)
{
    g_autoptr(GPtrArray) problems = mfs_bundle_shard_problems(bundle);
    if (problems->len == 0)
        return true;
    const MfsBundleEntry *graph = mfs_bundle_object_graph(bundle);
    const char *fatal = graph ? graph->tensor.data.unreadable : NULL;
    if (problems->len == mfs_bundle_shard_count(bundle))
        fatal = problems->pdata[0];
    if (fatal && model->layout != MFS_LAYOUT_STORED)
        return mfs_damaged(error, "%s; -o layout=stored shows what is left", fatal);
    for (guint i = 0; i < problems->len; i++)
        mfs_catalogue_add_finding(model->catalogue, MFS_FINDING_DEFECT, NULL,
                                  "%s; restore it from a copy", (char *)problems->pdata[i]);
    return true;
}

static MfsBundle *open_bundle(MfsModel *model, const char *prefix, GError **error)
{
    g_autoptr(MfsBundle) bundle = mfs_bundle_open(model->folder, prefix, error);
    return bundle && check_shards(model, bundle, error) ? g_steal_pointer(&bundle) : NULL;
}

/* The claim leads to saved_model.pb where there is one. This guards against any other graph. */
static void protect_saved_variables(MfsModel *model)
{
    g_autofree char *graph = mfs_tensorflow_graph_above(model->folder, model->anchor);
    if (graph)
        model->why_read_only = mfs_catalogue_printf(
            model->catalogue, "these are the variables of ../%s, which must change with them; %s",
            graph,
            g_str_has_suffix(graph, MFS_CHUNKED_SUFFIX)
                ? "modelfs does not read chunked graphs, so edit the model in TensorFlow"
                : "name that file as the model");
}

static bool open_checkpoint(MfsModel *model, GError **error)
{
    protect_saved_variables(model);
    g_autofree char *prefix =
        g_strndup(model->anchor, strlen(model->anchor) - strlen(MFS_INDEX_SUFFIX));
    MfsBundle *bundle = open_bundle(model, prefix, error);
    if (!bundle)
        return false;
    if (mfs_bundle_object_graph(bundle))
        return mfs_tf2_open_checkpoint(model, bundle, prefix, error);
    return mfs_tf1_open_checkpoint(model, bundle, prefix, error);
}

/* Data without its index is a broken copy, not a model without variables. */
static bool has_variables(MfsFolder *folder)
{
    g_autoptr(GPtrArray) names = mfs_folder_list(folder, "variables", false);
    for (guint i = 0; i < names->len; i++)
        if (g_str_has_prefix(names->pdata[i], "variables."))
            return true;
    return false;
}

static bool open_saved_model(MfsModel *model, MfsFile *file, bool is_text, GError **error)
{
    g_autoptr(GPtrArray) graphs = is_text ? NULL : mfs_saved_file_object_graphs(file, error);
    if (!is_text && !graphs)
        return false;
    MfsBundle *bundle = NULL;
    if (has_variables(model->folder)) {
        bundle = open_bundle(model, SAVED_MODEL_PREFIX, error);
        if (!bundle)
            return false;
    }
    model->is_whole_folder = true;
    mfs_documents_add_asset_folder(model);
    if (is_text ? mfs_bundle_object_graph(bundle) != NULL : graphs->len > 0)
        return mfs_tf2_open_saved_model(model, bundle, graphs, error);
    return mfs_tf1_open_saved_model(model, bundle, error);
}

static bool open_model(MfsModel *model, GError **error)
{
    MfsFile *file = mfs_folder_open(model->folder, model->anchor, error);
    if (!file)
        return false;
    MfsTfAnchorKind kind = mfs_tensorflow_anchor_kind(file);
    if (kind == MFS_TF_ANCHOR_V1)
        return mfs_tf1_open_v1(model, error);
    if (g_str_has_suffix(model->anchor, MFS_INDEX_SUFFIX))
        return open_checkpoint(model, error);
    return open_saved_model(model, file, kind == MFS_TF_ANCHOR_SAVED_MODEL_TEXT, error);
}

const MfsFormat mfs_format_tensorflow = {
    .name = "TensorFlow",
    .suffixes = "",
    .claim = mfs_tensorflow_claim,
    .open = open_model,
    .prefix_anchor = MFS_INDEX_SUFFIX,
    .not_in_name = "\\.index$|-00000-of-\\d{5}$|^saved_model\\.pb(?:txt)?$",
    .folder_marks = "saved_model.pb saved_model.pbtxt",
    .own_subfolders = "variables assets assets.extra",
};
