/* Chooses the tensors of a transfer, and gives each its new path, dtype and shape. */
#include "transfer.h"

#include "../edits/agreement.h"
#include "../nodes/match.h"
#include "modelfs/base/progress.h"
#include "modelfs/model/name.h"

#include <string.h>

static void free_item(void *pointer)
{
    MfsTransferItem *item = pointer;
    mfs_strided_free(item->transposed);
    g_free(item->dims);
    g_free(item->shown.path);
    g_free(item->shown.new_path);
    g_free(item);
}

void mfs_transfer_free(MfsTransfer *transfer)
{
    if (!transfer)
        return;
    g_ptr_array_unref(transfer->items);
    g_free(transfer);
}

size_t mfs_transfer_count(const MfsTransfer *transfer)
{
    return transfer->items->len;
}

const MfsTransferred *mfs_transfer_get(const MfsTransfer *transfer, size_t index)
{
    return &((const MfsTransferItem *)transfer->items->pdata[index])->shown;
}

static bool cast(MfsTransferItem *item, MfsDtype dtype, GError **error)
{
    MfsTensor *tensor = &item->shown.tensor;
    if (dtype == MFS_DTYPE_OPAQUE || dtype == tensor->dtype || !mfs_dtype_is_real(tensor->dtype))
        return true;
    if (!mfs_agreement_check_copyable(tensor, error))
        return false;
    item->cast = (MfsCast){item->shown.path, *tensor, dtype};
    tensor->dtype = dtype;
    return mfs_cast_data(&item->cast, &tensor->data, error);
}

/* `below_top` is the path as --from shows it, which a glob may match too. */
static MfsTransposition *find_transposition(const MfsTransferItem *item, const char *below_top,
                                            const GArray *transpositions)
{
    for (guint i = 0; i < transpositions->len; i++) {
        MfsTransposition *each = &g_array_index(transpositions, MfsTransposition, i);
        if (each->rank == item->shown.tensor.shape.rank &&
            (g_regex_match(each->glob, item->shown.path, 0, NULL) ||
             (below_top && g_regex_match(each->glob, below_top, 0, NULL))))
            return each;
    }
    return NULL;
}

static bool transpose(MfsTransferItem *item, MfsTransposition *transposition, GError **error)
{
    MfsTensor *tensor = &item->shown.tensor;
    transposition->was_used = true;
    size_t width = mfs_dtype_width(tensor->dtype);
    if (!mfs_agreement_check_copyable(tensor, error))
        return false;
    if (width == 0)
        return mfs_refuse(error, "the elements of %s cannot be moved one by one; add --dtype",
                          mfs_dtype_name(tensor->dtype));
    item->transposed =
        mfs_strided_new_transposed(&tensor->data, tensor->shape, width, transposition->axes, error);
    if (!item->transposed)
        return false;
    item->dims = g_new(uint64_t, tensor->shape.rank);
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        item->dims[axis] = tensor->shape.dims[transposition->axes[axis]];
    tensor->shape.dims = item->dims;
    tensor->data = mfs_strided_data(item->transposed);
    return true;
}

/* The path of `node` once `top` has become `new_top`. A tensor that becomes "" keeps its name. */
static char *move_path(const MfsNode *node, const char *path, const char *top, const char *new_top)
{
    const char *below = mfs_name_below(path, top);
    if (!below)
        return g_strdup(*new_top ? new_top : node->filename);
    return g_strconcat(new_top, *new_top ? "/" : "", below, NULL);
}

static bool add_tensor(MfsTransfer *transfer, const MfsNode *node, const char *top,
                       const char *new_top, const MfsShaping *shaping, GError **error)
{
    MfsTransferItem *item = g_new0(MfsTransferItem, 1);
    g_ptr_array_add(transfer->items, item);
    item->node = node;
    item->shown = (MfsTransferred){mfs_node_path(node), .tensor = node->entry->tensor};
    g_autofree char *moved = move_path(node, item->shown.path, top, new_top);
    item->shown.new_path = shaping->rewrite(shaping->context, moved);
    MfsTransposition *transposition =
        find_transposition(item, *new_top ? NULL : moved, shaping->transpositions);
    /* The cast comes first: it unpacks blocks, and a transposition is fastest as the last step. */
    return (cast(item, shaping->dtype, error) &&
            (!transposition || transpose(item, transposition, error))) ||
           mfs_fail_within(error, "%s: ", item->shown.path);
}

/* A copy that lacks tensors would look whole. Many a failed save lacks only the optimizer. */
static bool check_none_missing(const MfsSession *source, const MfsNode *top, GError **error)
{
    g_autofree char *scope = mfs_node_name(top);
    const GPtrArray *findings = source->model->catalogue->findings;
    for (guint i = 0; i < findings->len; i++) {
        const MfsFinding *finding = findings->pdata[i];
        if (finding->kind == MFS_FINDING_MISSING && mfs_name_below(finding->name, scope) &&
            !(source->weights_only && mfs_name_below(finding->name, "optimizer")))
            return mfs_refuse(error, "%s is missing: %s", finding->name, finding->problem);
    }
    return true;
}

static bool add_below(MfsTransfer *transfer, const MfsNode *top, const char *new_top,
                      const MfsShaping *shaping, GError **error)
{
    if (!check_none_missing(transfer->source, top, error))
        return false;
    g_autofree char *top_path = mfs_node_path(top);
    for (const MfsNode *node = top; node; node = mfs_node_walk(top, node)) {
        if (node->kind == MFS_NODE_LINK && !node->hidden) {
            g_autofree char *path = mfs_node_path(node);
            mfs_task_warn("%s is a link, and is left out", path);
        }
        if (mfs_node_is_shown_tensor(node) &&
            !add_tensor(transfer, node, top_path, new_top ? new_top : top_path, shaping, error))
            return false;
    }
    return true;
}

/* As in `mv`, a new name is a key if the old one was given as a key; but a '/' marks a path. */
static char *path_from_typed(const char *typed, const char *key_separators)
{
    if (key_separators && !strchr(typed, '/') && !g_str_equal(typed, "."))
        return mfs_match_path_of_key(typed, key_separators);
    return mfs_filename_tidy_path(typed);
}

static bool match_tops(const MfsSession *source, const char *typed, bool just_one, MfsMatch *match,
                       GError **error)
{
    if (mfs_tree_find(&source->tree, typed) != source->tree.root)
        return (just_one ? mfs_match_one : mfs_match)(source, typed, match, error);
    *match = (MfsMatch){g_ptr_array_new()};
    g_ptr_array_add(match->nodes, source->tree.root);
    return true;
}

static bool add_all(MfsTransfer *transfer, const char *typed, const char *new_top,
                    const MfsShaping *shaping, GError **error)
{
    const MfsModel *model = transfer->source->model;
    g_auto(MfsMatch) match = {0};
    if (!mfs_commit_check_complete(model->folder, model->anchor, error) ||
        !match_tops(transfer->source, typed, new_top != NULL, &match, error))
        return false;
    g_autofree char *new_path = new_top ? path_from_typed(new_top, match.key_separators) : NULL;
    for (guint i = 0; i < match.nodes->len; i++)
        if (!add_below(transfer, match.nodes->pdata[i], new_path, shaping, error))
            return false;
    return transfer->items->len > 0 || mfs_refuse(error, "'%s' holds no tensors", typed);
}

MfsTransfer *mfs_transfer_new(MfsSession *source, const char *typed, const char *new_top,
                              const MfsShaping *shaping, GError **error)
{
    g_autoptr(MfsTransfer) transfer = g_new(MfsTransfer, 1);
    *transfer = (MfsTransfer){source, g_ptr_array_new_with_free_func(free_item)};
    if (add_all(transfer, typed, new_top, shaping, error))
        return g_steal_pointer(&transfer);
    g_prefix_error(error, "%s: ", source->path);
    return NULL;
}
