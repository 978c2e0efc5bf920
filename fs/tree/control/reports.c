#include "reports.h"

#include "../nodes/match.h"
#include "../nodes/sizes.h"
#include "collisions.h"
#include "info.h"
#include "modelfs/base/escape.h"
#include "modelfs/tree/summary.h"

#include <inttypes.h>
#include <string.h>

static void clear_listed(void *listed)
{
    g_free(((MfsListed *)listed)->path);
}

static int compare_listed(const void *a, const void *b)
{
    return strcmp(((const MfsListed *)a)->path, ((const MfsListed *)b)->path);
}

static void list_below(GArray *tensors, const MfsNode *top)
{
    for (const MfsNode *node = top; node; node = mfs_node_walk(top, node))
        if (mfs_node_is_shown_tensor(node))
            g_array_append_vals(tensors, &(MfsListed){mfs_node_path(node), node->entry, node->id},
                                1);
}

GArray *mfs_summary_tensors(MfsSession *session, const char *typed, GError **error)
{
    const MfsNode *root = session->tree.root;
    g_auto(MfsMatch) match = {0};
    if (mfs_tree_find(&session->tree, typed) != root && !mfs_match(session, typed, &match, error)) {
        g_prefix_error(error, "%s: ", session->path);
        return NULL;
    }
    GArray *tensors = g_array_new(FALSE, FALSE, sizeof(MfsListed));
    g_array_set_clear_func(tensors, clear_listed);
    if (!match.nodes)
        list_below(tensors, root);
    for (guint i = 0; match.nodes && i < match.nodes->len; i++)
        list_below(tensors, match.nodes->pdata[i]);
    g_array_sort(tensors, compare_listed);
    return tensors;
}

static void append_shape_row(GString *out, const MfsListed *listed)
{
    g_string_append(out, listed->path);
    g_string_append_c(out, '\t');
    g_string_append(out, mfs_dtype_name(listed->entry->tensor.dtype));
    g_string_append_c(out, '\t');
    mfs_shape_append(out, listed->entry->tensor.shape);
}

bool mfs_report_shapes(MfsSession *session, GString *out, GError **error)
{
    g_autoptr(GArray) tensors = mfs_summary_tensors(session, "", error);
    for (guint i = 0; tensors && i < tensors->len; i++) {
        append_shape_row(out, &g_array_index(tensors, MfsListed, i));
        g_string_append_c(out, '\n');
    }
    return tensors != NULL;
}

bool mfs_report_tensors(MfsSession *session, GString *out, GError **error)
{
    g_autoptr(GArray) tensors = mfs_summary_tensors(session, "", error);
    g_string_append(out, "path\tdtype\tshape\tbytes\trole\tkey\n");
    for (guint i = 0; tensors && i < tensors->len; i++) {
        const MfsListed *listed = &g_array_index(tensors, MfsListed, i);
        const MfsEntry *entry = listed->entry;
        append_shape_row(out, listed);
        g_string_append_printf(out, "\t%" PRIu64 "\t%s\t",
                               mfs_sizes_get(mfs_tree_node(&session->tree, listed->node_id)),
                               mfs_role_name(entry->role));
        if (entry->key)
            mfs_escape_append(out, entry->key, strlen(entry->key), "");
        g_string_append_c(out, '\n');
    }
    return tensors != NULL;
}

bool mfs_report_collisions(MfsSession *session, GString *out, G_GNUC_UNUSED GError **error)
{
    mfs_collisions_write(session, out, true, "");
    return true;
}

bool mfs_report_info(MfsSession *session, GString *out, G_GNUC_UNUSED GError **error)
{
    g_auto(MfsInfo) info = mfs_info_gather(session, "");
    mfs_info_write_text(&info, out);
    return true;
}

void mfs_summary_info(MfsSession *session, MfsInfoForm form, const char *place, GString *out)
{
    MFS_LOCK_SCOPE(&session->lock);
    g_auto(MfsInfo) info = mfs_info_gather(session, place);
    if (form == MFS_INFO_JSON)
        mfs_info_write_json(&info, out);
    else
        mfs_info_write_text(&info, out);
}

bool mfs_report_signatures(const MfsModel *model, GString *out, GError **error)
{
    return !model->backend->signatures || model->backend->signatures(model, out, error);
}

static void append_edit(GString *out, const MfsEntryEdit *edit)
{
    const MfsEntry *entry = edit->entry;
    const char *slash = entry->kind == MFS_ENTRY_FOLDER ? "/" : "";
    g_autofree char *was = mfs_filename_path_of(entry->name);
    g_autofree char *is = mfs_filename_path_of(edit->name ? edit->name : entry->name);
    if (entry->added || edit->removed) {
        g_string_append_printf(out, "%s\t%s%s\n", entry->added ? "add" : "remove",
                               entry->added ? is : was, slash);
        return;
    }
    if (edit->name)
        g_string_append_printf(out, "rename\t%s%s\t%s%s\n", was, slash, is, slash);
    if (edit->values)
        g_string_append_printf(out, "write\t%s\n", is);
}

bool mfs_report_pending(MfsSession *session, GString *out, G_GNUC_UNUSED GError **error)
{
    if (session->mode != MFS_MODE_EDIT)
        return true;
    g_autoptr(GPtrArray) entry_edits = mfs_edits_list(session->edits);
    for (guint i = 0; i < entry_edits->len; i++)
        append_edit(out, entry_edits->pdata[i]);
    const GPtrArray *documents = session->model->catalogue->documents;
    for (guint i = 0; i < documents->len; i++) {
        const MfsDocument *document = documents->pdata[i];
        if (!mfs_edits_document(session->edits, document))
            continue;
        g_autofree char *path = mfs_filename_path_of(document->name);
        g_string_append_printf(out, "write\t.modelfs/meta/%s\n", path);
    }
    return true;
}

bool mfs_report_log(MfsSession *session, GString *out, G_GNUC_UNUSED GError **error)
{
    mfs_log_read(session->log, 0, SIZE_MAX, out);
    return true;
}
