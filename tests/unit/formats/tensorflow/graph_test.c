/* Graphs that are wired as no TensorFlow would wire them. The sanitizers are the main judge. */
#include "formats/tensorflow/graph/prune.h"
#include "formats/tensorflow/signatures/signatures.h"
#include "formats/tensorflow/tf1/graph_edit.h"
#include "formats/tensorflow/tf1/usage.h"

#include <criterion/criterion.h>

#define ROUNDS 60

static Tf__Node *any_node(GRand *random, Tf__Node **nodes, size_t count)
{
    return nodes[g_rand_int_range(random, 0, (gint32)count)];
}

/* Makes cycles, dangling inputs, shared names, and nodes with another's inputs or attributes. */
static void scramble(GRand *random, MfsPool *pool, Tf__Node **nodes, size_t count)
{
    for (size_t changes = 1 + count / 30; count > 0 && changes > 0; changes--) {
        Tf__Node *node = any_node(random, nodes, count);
        const Tf__Node *other = any_node(random, nodes, count);
        int choice = g_rand_int_range(random, 0, 8);
        if (choice == 0)
            node->op = other->op;
        else if (choice == 1)
            node->name = other->name;
        else if (choice == 2)
            node->n_inputs /= 2;
        else if (choice == 3)
            node->n_attrs /= 2;
        else if (node->n_inputs > 0)
            node->inputs[g_rand_int_range(random, 0, (gint32)node->n_inputs)] =
                mfs_arena_printf(pool->arena, "%s%s:%d", choice == 4 ? "^" : "", other->name,
                                 g_rand_int_range(random, -1, 20));
    }
}

static MfsFile *scrambled_model(GRand *random, const char *name)
{
    g_autofree char *path =
        g_build_filename(FIXTURES, "tensorflow/models", name, "saved_model.pb", NULL);
    g_autofree char *bytes = NULL;
    size_t size;
    cr_assert(g_file_get_contents(path, &bytes, &size, NULL));
    g_autoptr(MfsPool) pool = mfs_pool_new(MFS_POOL_FOR_EDITING);
    Tf__SavedModel *model = mfs_proto_unpack(pool, &tf__saved_model__descriptor, bytes, size, NULL);
    Tf__Graph *graph = mfs_tf_graph_unpack(pool, model->meta_graphs[0], NULL);
    scramble(random, pool, graph->nodes, graph->n_nodes);
    for (size_t i = 0; i < mfs_tf_graph_function_count(graph); i++)
        scramble(random, pool, graph->library->functions[i]->nodes,
                 graph->library->functions[i]->n_nodes);
    ProtobufCBinaryData packed;
    cr_assert(mfs_proto_pack(pool, graph, &model->meta_graphs[0]->graph, NULL));
    cr_assert(mfs_proto_pack(pool, model, &packed, NULL));
    MfsFile *file = mfs_file_new_scratch(NULL);
    cr_assert(mfs_file_write(file, 0, packed.data, packed.len, NULL));
    return file;
}

/* Whether the edit went through. If not, it was refused. */
static bool edit_tf1(MfsFile *file, GError **error)
{
    g_autoptr(MfsCatalogue) catalogue = mfs_catalogue_new();
    const MfsEntry *weight = mfs_catalogue_add(catalogue, &(MfsEntry){.name = "head/w"}, NULL);
    const MfsEntry *slot = mfs_catalogue_add(catalogue, &(MfsEntry){.name = "head/w/Adam"}, NULL);
    g_autoptr(MfsEdits) edits = mfs_edits_new();
    mfs_edits_set(edits, (MfsEntryEdit){weight, .name = "tail/w"});
    mfs_edits_set(edits, (MfsEntryEdit){slot, .removed = true});
    g_autoptr(MfsTf1Graphs) graphs =
        mfs_tf1_graphs_load(file, true, catalogue, MFS_POOL_FOR_EDITING, error);
    if (!graphs)
        return false;
    mfs_tf1_usage_trace(graphs);
    ProtobufCBinaryData bytes;
    return mfs_tf1_graphs_check_rename(graphs, edits, weight, error) &&
           mfs_tf1_graphs_edit(graphs, edits, &bytes, error);
}

static bool edit_tf2(MfsFile *file, GError **error)
{
    g_autoptr(GHashTable) keys = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_add(keys, "unused/.ATTRIBUTES/VARIABLE_VALUE");
    g_autoptr(GBytes) model = mfs_file_load(file, 0, mfs_file_size(file), NULL);
    g_autoptr(GBytes) pruned = mfs_tf_prune_saved_model(model, keys, error);
    return pruned != NULL;
}

static void try_scrambled(const char *name, bool (*edit)(MfsFile *, GError **))
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int accepted = 0;
    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(MfsFile) file = scrambled_model(random, name);
        g_autoptr(GString) rows = g_string_new(NULL);
        g_autoptr(GError) error = NULL;
        cr_assert(mfs_tf_signatures_of_saved_model(file, rows, NULL));
        if (edit(file, &error))
            accepted++;
        else
            cr_assert(g_error_matches(error, MFS_ERROR, MFS_ERROR_REFUSED), "%s", error->message);
    }
    cr_assert(0 < accepted && accepted < ROUNDS, "%d accepted", accepted);
}

Test(graph, a_scrambled_tf1_graph_is_edited_or_refused)
{
    try_scrambled("tf114_saved_model", edit_tf1);
}

Test(graph, scrambled_functions_are_pruned_or_refused)
{
    try_scrambled("tf24_slots_userobject", edit_tf2);
    try_scrambled("tf215_slots_userobject", edit_tf2);
}
