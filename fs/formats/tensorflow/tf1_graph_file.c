#include "tf1_graph_file.h"

#include "signatures.h"
#include "tf1_roles.h"

#include <string.h>

static bool is_text_format(MfsFile *file)
{
    static const char *const first_fields[] = {"saved_model_schema_version", "meta_graphs",
                                               "meta_info_def", "graph_def", "#"};
    char head[32] = "";
    if (!mfs_file_read(file, 0, head, MIN(sizeof head - 1, mfs_file_size(file)), NULL))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(first_fields); i++)
        if (g_str_has_prefix(head, first_fields[i]))
            return true;
    return false;
}

static bool tolerate(MfsGraphFile *graph, MfsCatalogue *catalogue, const GError *failure,
                     GError **error)
{
    if (g_error_matches(failure, MFS_ERROR, MFS_ERROR_REFUSED)) {
        graph->why_unusable = mfs_catalogue_printf(catalogue, "%s", failure->message);
        return true;
    }
    if (graph->is_saved_model || failure->domain != MFS_ERROR) {
        g_propagate_error(error, g_error_copy(failure));
        return false;
    }
    graph->why_unusable = mfs_catalogue_printf(
        catalogue, "%s; restore that file, or move it away to edit the checkpoint alone",
        failure->message);
    if (failure->code == MFS_ERROR_DAMAGED)
        mfs_catalogue_add_finding(catalogue, MFS_FINDING_DEFECT, NULL, "%s", graph->why_unusable);
    return true;
}

bool mfs_graph_file_open(MfsGraphFile *graph, MfsModel *model, const char *name,
                         bool is_saved_model, GError **error)
{
    *graph = (MfsGraphFile){.is_saved_model = is_saved_model};
    g_autoptr(MfsGraphs) graphs = NULL;
    g_autoptr(GError) failure = NULL;
    if (mfs_folder_has(model->folder, name)) {
        graph->file = mfs_folder_open(model->folder, name, error);
        if (!graph->file)
            return false;
        if (is_text_format(graph->file))
            graph->why_unusable = mfs_catalogue_printf(
                model->catalogue,
                "the graph in %s is in text format, which modelfs does not read; save the model "
                "again without as_text",
                name);
        else
            graphs = mfs_graphs_load(graph->file, is_saved_model, model->catalogue,
                                     MFS_POOL_FOR_READING, &failure);
    }
    mfs_tf1_assign_roles(model->catalogue, graphs);
    return !failure || tolerate(graph, model->catalogue, failure, error);
}

bool mfs_graph_file_signatures(const MfsGraphFile *graph, GString *out, GError **error)
{
    if (!graph->file)
        return true;
    if (is_text_format(graph->file))
        return mfs_fail(error, MFS_ERROR_UNSUPPORTED, "%s", graph->why_unusable);
    return graph->is_saved_model ? mfs_signatures_of_saved_model(graph->file, out, error)
                                 : mfs_signatures_of_meta_graph(graph->file, out, error);
}
