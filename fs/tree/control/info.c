#include "info.h"

#include <string.h>

enum { MOST_FOLDERS = 20 };

/* A header can declare any size. */
static void add_up(uint64_t *sum, uint64_t amount)
{
    *sum += MIN(amount, UINT64_MAX - *sum);
}

static void add_tensor(MfsInfoTotal *total, const MfsEntry *entry)
{
    total->tensors++;
    if (entry->same_as)
        return;
    add_up(&total->parameters, mfs_shape_count(entry->tensor.shape));
    if (entry->tensor.data.size != MFS_SIZE_UNKNOWN)
        add_up(&total->bytes, entry->tensor.data.size);
}

static void clear_total(void *total)
{
    g_free(((MfsInfoTotal *)total)->name);
}

static GArray *new_totals(void)
{
    GArray *totals = g_array_new(false, false, sizeof(MfsInfoTotal));
    g_array_set_clear_func(totals, clear_total);
    return totals;
}

static MfsInfoTotal *total_named(GArray *totals, const char *name)
{
    for (guint i = 0; i < totals->len; i++)
        if (g_str_equal(g_array_index(totals, MfsInfoTotal, i).name, name))
            return &g_array_index(totals, MfsInfoTotal, i);
    g_array_append_vals(totals, &(MfsInfoTotal){g_strdup(name)}, 1);
    return &g_array_index(totals, MfsInfoTotal, totals->len - 1);
}

static int most_bytes_first(const void *first, const void *second)
{
    const MfsInfoTotal *a = first, *b = second;
    return (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

static MfsInfoTotal total_below(const MfsNode *folder, uint64_t *bytes_in_subfolders)
{
    MfsInfoTotal total = {0}, deeper = {0};
    for (const MfsNode *node = folder; (node = mfs_node_walk(folder, node));) {
        if (mfs_node_is_shown_tensor(node))
            add_tensor(&total, node->entry);
        if (mfs_node_is_shown_tensor(node) && node->parent != folder)
            add_tensor(&deeper, node->entry);
    }
    *bytes_in_subfolders = deeper.bytes;
    return total;
}

/* A folder such as model/ tells little if its subfolders hold most of the model, so they show. */
static void add_folders(MfsInfo *info, const MfsNode *parent)
{
    for (const MfsNode *node = parent->first_child; node; node = mfs_node_next_sibling(node)) {
        if (node->kind != MFS_NODE_FOLDER)
            continue;
        uint64_t bytes_in_subfolders;
        MfsInfoTotal total = total_below(node, &bytes_in_subfolders);
        if (bytes_in_subfolders > info->total.bytes / 2) {
            add_folders(info, node);
        } else if (total.tensors > 0) {
            g_autofree char *path = mfs_node_path(node);
            total.name = g_build_path("/", info->place ? info->place : "", path, NULL);
            g_array_append_val(info->folders, total);
        }
    }
}

static void count_tensors(MfsInfo *info, const MfsNode *root)
{
    for (const MfsNode *node = root; (node = mfs_node_walk(root, node));) {
        if (!mfs_node_is_shown_tensor(node))
            continue;
        const MfsEntry *entry = node->entry;
        add_tensor(&info->total, entry);
        add_tensor(total_named(info->roles, mfs_role_name(entry->role)), entry);
        add_tensor(total_named(info->dtypes, mfs_dtype_name(entry->tensor.dtype)), entry);
    }
    add_folders(info, root);
    g_array_sort(info->roles, most_bytes_first);
    g_array_sort(info->dtypes, most_bytes_first);
    g_array_sort(info->folders, most_bytes_first);
    g_array_set_size(info->folders, MIN(info->folders->len, MOST_FOLDERS));
}

/* The formats list their main callable first. */
static void find_inputs_and_outputs(MfsInfo *info)
{
    const MfsBackend *backend = info->model->backend;
    g_autoptr(GString) table = g_string_new(NULL);
    if (!backend->signatures || !backend->signatures(info->model, table, &info->signature_error))
        return;
    g_autofree char *callable = NULL;
    char *rest = table->str;
    for (const char *row; (row = strsep(&rest, "\n"));) {
        g_auto(GStrv) fields = g_strsplit(row, "\t", -1);
        if (g_strv_length(fields) <= MFS_PORT_SHAPE)
            continue;
        if (!callable)
            callable = g_strdup(fields[MFS_PORT_CALLABLE]);
        if (!g_str_equal(fields[MFS_PORT_CALLABLE], callable))
            break;
        bool is_input = g_str_equal(fields[MFS_PORT_DIRECTION], "input");
        g_ptr_array_add(is_input ? info->inputs : info->outputs, g_steal_pointer(&fields));
    }
}

MfsInfo mfs_info_gather(MfsSession *session, const char *place)
{
    MfsSummary summary = mfs_summary_counts(session);
    MfsInfo info = {
        .model = mfs_model_ref(session->model),
        .place = *place ? g_strndup(place, strlen(place) - 1) : NULL,
        .roles = new_totals(),
        .dtypes = new_totals(),
        .folders = new_totals(),
        .inputs = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev),
        .outputs = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev),
        .collisions = summary.collisions,
        .missing = summary.missing,
    };
    count_tensors(&info, session->tree.root);
    pthread_mutex_unlock(&session->lock);
    info.description = mfs_model_describe(info.model);
    find_inputs_and_outputs(&info);
    pthread_mutex_lock(&session->lock);
    return info;
}

void mfs_info_clear(MfsInfo *info)
{
    g_free(info->place);
    mfs_description_clear(&info->description);
    g_array_unref(info->roles);
    g_array_unref(info->dtypes);
    g_array_unref(info->folders);
    g_ptr_array_unref(info->inputs);
    g_ptr_array_unref(info->outputs);
    g_clear_error(&info->signature_error);
    mfs_model_unref(info->model);
}
