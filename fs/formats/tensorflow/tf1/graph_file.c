#include "graph_file.h"

#include "../graph/vocabularies.h"
#include "../signatures/signatures.h"
#include "modelfs/base/escape.h"
#include "modelfs/model/name.h"
#include "roles.h"

#include <string.h>

static bool is_text_format(MfsFile *file)
{
    static const char *const first_fields[] = {"saved_model_schema_version", "meta_graphs",
                                               "meta_info_def", "graph_def", "#"};
    char head[32] = "";
    if (!mfs_file_read(file, 0, head, mfs_file_size_up_to(file, sizeof head - 1), NULL))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(first_fields); i++)
        if (g_str_has_prefix(head, first_fields[i]))
            return true;
    return false;
}

static void note_missing_keys(MfsCatalogue *catalogue, const MfsTf1Graphs *graphs,
                              const MfsTfSaverOp *op, GHashTable *noted)
{
    g_autoptr(GString) name = g_string_new(NULL);
    for (size_t i = 0; i < op->count; i++) {
        const char *key = mfs_proto_text(op->keys[i]);
        if (mfs_tf1_graphs_tensor(graphs, key) || !g_hash_table_add(noted, (char *)key))
            continue;
        mfs_name_append_key(g_string_truncate(name, 0), key, op->keys[i].len, '/');
        mfs_catalogue_add_finding(catalogue, MFS_FINDING_MISSING, name->str,
                                  "the graph restores it, but the checkpoint lacks it, so loading "
                                  "fails; use the files that were saved with this graph");
    }
}

/* Only the Saver that a loader runs counts. Others may be meant for other checkpoints. */
static void note_missing(MfsCatalogue *catalogue, const MfsTf1Graphs *graphs)
{
    g_autoptr(GHashTable) noted = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < graphs->metas->len; i++) {
        const MfsTf1MetaGraph *meta = graphs->metas->pdata[i];
        const Tf__Saver *saver = meta->def->saver;
        const MfsTfNode *file =
            saver ? mfs_tf_body_find(meta->body, saver->filename_tensor_name) : NULL;
        for (guint j = 0; file && j < meta->savers->len; j++) {
            const MfsTfSaverOp *op = meta->savers->pdata[j];
            if (op->restores && op->node->sources[MFS_TF_SAVER_FILE] == file)
                note_missing_keys(catalogue, graphs, op, noted);
        }
    }
}

static bool fills_a_table(const MfsTf1Graphs *graphs)
{
    for (guint i = 0; i < graphs->metas->len; i++) {
        const MfsTfBody *body = ((const MfsTf1MetaGraph *)graphs->metas->pdata[i])->body;
        for (size_t j = 0; j < body->count; j++)
            if (mfs_tf_node_fills_table(body->nodes[j].def))
                return true;
    }
    return false;
}

static bool tolerate(MfsTf1GraphFile *graph, MfsCatalogue *catalogue, const GError *failure,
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

bool mfs_tf1_graph_file_open(MfsTf1GraphFile *graph, MfsModel *model, const char *name,
                             bool is_saved_model, GError **error)
{
    *graph = (MfsTf1GraphFile){.is_saved_model = is_saved_model};
    g_autoptr(MfsTf1Graphs) graphs = NULL;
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
            graphs = mfs_tf1_graphs_load(graph->file, is_saved_model, model->catalogue,
                                         MFS_POOL_FOR_READING, &failure);
    }
    if (graphs && !mfs_tf1_graphs_add_unsaved(graphs, model->catalogue, error))
        return false;
    mfs_tf1_assign_roles(model->catalogue, graphs);
    if (graphs)
        note_missing(model->catalogue, graphs);
    if (graphs && fills_a_table(graphs))
        mfs_tf_add_vocabularies(model->catalogue, graph->file, is_saved_model);
    return !failure || tolerate(graph, model->catalogue, failure, error);
}

bool mfs_tf1_graph_file_signatures(const MfsTf1GraphFile *graph, GString *out, GError **error)
{
    if (!graph->file)
        return true;
    if (is_text_format(graph->file)) {
        g_autofree char *note = mfs_printable(graph->why_unusable);
        g_string_append_printf(out, "# %s\n", note);
        return true;
    }
    return graph->is_saved_model ? mfs_tf_signatures_of_saved_model(graph->file, out, error)
                                 : mfs_tf_signatures_of_meta_graph(graph->file, out, error);
}
