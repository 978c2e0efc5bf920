/* Puts the tensors, or the graph's inputs, outputs and nodes, into the catalogue. */
#include "onnx.h"

#include "modelfs/base/limits.h"

enum { MAX_DEFECTS = 100 };

#define NODE_HARM "onnxruntime refuses a graph that has two nodes of one name"
#define TENSOR_HARM                                                                                \
    "onnx.checker refuses a graph that has two tensors of one name, and onnxruntime ignores one"

/* Exporters store shapes, axes and flags as small tensors, which nobody has trained. */
static MfsRole role_of(const MfsTensor *tensor)
{
    bool is_setting = (tensor->dtype == MFS_DTYPE_INT64 || tensor->dtype == MFS_DTYPE_BOOL) &&
                      tensor->shape.rank <= 1 && mfs_shape_count(tensor->shape) <= MFS_MAX_RANK;
    return is_setting || tensor->dtype == MFS_DTYPE_STRING ? MFS_ROLE_OTHER : MFS_ROLE_WEIGHT;
}

static bool is_duplicate(const MfsOnnxMention *mention)
{
    return (mention->kind == MFS_ONNX_STORED || mention->kind == MFS_ONNX_NODE) &&
           mention->symbol->count[mention->kind] > 1;
}

/* So that the cure for a duplicate is never the name of an input, or of a node's output. */
static void reserve_unlisted_values(MfsModel *model)
{
    const MfsOnnx *onnx = model->state;
    for (guint i = 0; i < onnx->symbols->len; i++) {
        const MfsOnnxSymbol *symbol = onnx->symbols->pdata[i];
        if (!symbol->first[MFS_ONNX_STORED])
            g_hash_table_add(model->catalogue->reserved_names,
                             mfs_onnx_tensor_name(model, symbol->name));
    }
}

static bool add_tensors(MfsModel *model, GError **error)
{
    const MfsOnnx *onnx = model->state;
    bool has_duplicates = false;
    for (guint i = 0; i < onnx->mentions->len; i++) {
        MfsOnnxMention *mention = onnx->mentions->pdata[i];
        if (mention->kind != MFS_ONNX_STORED)
            continue;
        g_autofree char *name = mfs_onnx_tensor_name(model, mention->name);
        MfsEntry entry = {
            .role = role_of(&mention->tensor->tensor),
            .name = name,
            .key = mention->name,
            .tensor = mention->tensor->tensor,
            .duplicate_harm = is_duplicate(mention) ? TENSOR_HARM : NULL,
            .origin = mention,
        };
        has_duplicates |= is_duplicate(mention);
        if (!(mention->entry = mfs_catalogue_add(model->catalogue, &entry, error)))
            return false;
    }
    if (has_duplicates)
        reserve_unlisted_values(model);
    return true;
}

static MfsEntry folder_for(MfsOnnxMention *mention, const char *name)
{
    return (MfsEntry){
        .kind = MFS_ENTRY_FOLDER,
        .role = MFS_ROLE_OTHER,
        .name = name,
        .key = mention->name,
        .duplicate_harm = is_duplicate(mention) ? NODE_HARM : NULL,
        .origin = mention,
    };
}

/* An input or an output that is declared twice is one value, and shows once. */
static bool add_graph_folders(MfsModel *model, GError **error)
{
    const MfsOnnx *onnx = model->state;
    g_autoptr(GHashTable) shown = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < onnx->mentions->len; i++) {
        MfsOnnxMention *mention = onnx->mentions->pdata[i];
        bool is_interface = mfs_onnx_is_interface(onnx, mention);
        if (!is_interface && mention->kind != MFS_ONNX_NODE)
            continue;
        g_autofree char *name = mfs_onnx_folder_name(mention);
        if (is_interface && !g_hash_table_add(shown, g_strdup(name)))
            continue;
        MfsEntry folder = folder_for(mention, name);
        MfsEntry *entry = mfs_catalogue_add(model->catalogue, &folder, error);
        if (!entry)
            return false;
        if (!mention->leader->entry)
            mention->leader->entry = entry;
        if (is_interface)
            g_ptr_array_add(onnx->interface, entry);
    }
    return true;
}

/* Maps each node's name to a finding if some graph has that name twice, and otherwise to NULL. */
static GHashTable *find_duplicate_nodes(MfsModel *model)
{
    const MfsOnnx *onnx = model->state;
    GHashTable *findings = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < onnx->mentions->len; i++) {
        const MfsOnnxMention *node = onnx->mentions->pdata[i];
        if (node->kind != MFS_ONNX_NODE || g_hash_table_lookup(findings, node->name))
            continue;
        g_autofree char *name = is_duplicate(node) ? mfs_onnx_folder_name(node) : NULL;
        g_hash_table_insert(
            findings, (char *)node->name,
            name ? mfs_catalogue_add_finding(model->catalogue, MFS_FINDING_UNSHOWN, name, NODE_HARM)
                 : NULL);
    }
    return findings;
}

/* Outside layout=graph no node shows, but `collisions` and `rename --duplicates` cover them. */
static void add_duplicate_nodes(MfsModel *model)
{
    const MfsOnnx *onnx = model->state;
    guint earlier_findings = model->catalogue->findings->len;
    g_autoptr(GHashTable) findings = find_duplicate_nodes(model);
    for (guint i = 0; model->catalogue->findings->len > earlier_findings && i < onnx->mentions->len;
         i++) {
        MfsOnnxMention *node = onnx->mentions->pdata[i];
        if (node->kind != MFS_ONNX_NODE)
            continue;
        g_hash_table_add(model->catalogue->reserved_names, mfs_onnx_folder_name(node));
        MfsFinding *finding = g_hash_table_lookup(findings, node->name);
        if (!finding)
            continue;
        MfsEntry *entry = mfs_catalogue_alloc(model->catalogue, sizeof *entry);
        *entry = folder_for(node, finding->name);
        node->entry = entry;
        g_ptr_array_add(finding->entries, entry);
    }
}

/* A commit may add no defect, so these also prove that an edit has left no reference behind. */
static void add_defects(MfsModel *model)
{
    const MfsOnnx *onnx = model->state;
    if (onnx->ir_version >= 3 && !onnx->has_opset)
        mfs_catalogue_add_finding(model->catalogue, MFS_FINDING_DEFECT, NULL,
                                  "it names no operator set, so it may be cut off");
    for (guint i = 0, found = 0; i < onnx->symbols->len && found < MAX_DEFECTS; i++) {
        const MfsOnnxSymbol *symbol = onnx->symbols->pdata[i];
        const char *problem = symbol->why_unclear;
        if (mfs_onnx_is_needed(symbol) && !mfs_onnx_is_defined(symbol))
            problem = "is used, but is no input, initializer or output of a node";
        if (!problem)
            continue;
        mfs_catalogue_add_finding(model->catalogue, MFS_FINDING_DEFECT, NULL, "'%s' %s",
                                  symbol->name, problem);
        found++;
    }
}

bool mfs_onnx_add_entries(MfsModel *model, GError **error)
{
    add_defects(model);
    if (model->layout == MFS_LAYOUT_GRAPH)
        return add_graph_folders(model, error);
    add_duplicate_nodes(model);
    return add_tensors(model, error);
}
