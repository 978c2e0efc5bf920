#include "plain.h"

#include "modelfs/model/name.h"

#include <string.h>

const char *mfs_hdf5_key(MfsCatalogue *catalogue, const MfsHdf5Node *node)
{
    return mfs_catalogue_key(catalogue, node->path, strlen(node->path));
}

/* Adds the components of an HDF5 path, in which "" and "." count for nothing, and ".." is a name.
 */
static void append_path(GString *name, const char *path)
{
    for (size_t size; *path; path += size + (path[size] == '/')) {
        size = strcspn(path, "/");
        if (size > 1 || (size == 1 && *path != '.'))
            mfs_name_append(name, path, size);
    }
}

/*
 * A folder can have only one name, so a group's other hard links are shown as soft ones. An
 * external link's target is one component with a '/' in it, so it always dangles.
 */
static char *link_target(const MfsHdf5Node *node)
{
    GString *target = g_string_new(NULL);
    if (node->same_as) {
        append_path(target, node->same_as->path);
    } else if (node->kind == MFS_HDF5_EXTERNAL_LINK) {
        mfs_name_append(target, node->target, strlen(node->target));
    } else {
        append_path(target, *node->target == '/' ? "" : node->parent->path);
        append_path(target, node->target);
    }
    return g_string_free(target, false);
}

static MfsEntry *add_entry(MfsCatalogue *catalogue, const MfsHdf5Node *node,
                           const MfsEntry *same_as, GError **error)
{
    g_autoptr(GString) name = g_string_new(NULL);
    mfs_name_append_key(name, node->path, strlen(node->path), '/');
    bool is_group = node->kind == MFS_HDF5_GROUP;
    bool is_link = node->target || (is_group && node->same_as);
    g_autofree char *target = is_link ? link_target(node) : NULL;
    /* A path has no NUL, and no '/' within a component, so its name and its key are the same. */
    MfsEntry entry = {.name = name->str, .key = name->str, .origin = (void *)node};
    if (is_link) {
        entry.kind = MFS_ENTRY_LINK;
        entry.target = target;
    } else if (is_group) {
        entry.kind = MFS_ENTRY_FOLDER;
    } else {
        entry.tensor = node->tensor;
        entry.same_as = same_as;
    }
    return mfs_catalogue_add(catalogue, &entry, error);
}

bool mfs_hdf5_add_stored(MfsHdf5 *hdf5, MfsCatalogue *catalogue, GError **error)
{
    g_autofree const MfsEntry **entries = g_new0(const MfsEntry *, mfs_hdf5_count(hdf5));
    for (size_t i = 1; i < mfs_hdf5_count(hdf5); i++) {
        const MfsHdf5Node *node = mfs_hdf5_node(hdf5, i);
        if (node->kind == MFS_HDF5_NAMED_TYPE)
            continue;
        const MfsEntry *same_as = node->same_as ? entries[node->same_as->index] : NULL;
        entries[i] = add_entry(catalogue, node, same_as, error);
        if (!entries[i])
            return false;
    }
    return true;
}

bool mfs_hdf5_check_name(const char *name, GError **error)
{
    if (mfs_name_component_has(name, '/') || mfs_name_component_has(name, '\0'))
        return mfs_refuse(error, "a name in HDF5 cannot hold '/' or NUL; choose another name");
    g_auto(GStrv) components = g_strsplit(name, "/", -1);
    if (g_strv_contains((const char *const *)components, "%") ||
        g_strv_contains((const char *const *)components, "."))
        return mfs_refuse(error, "a name in HDF5 cannot be empty or '.'; choose another name");
    return true;
}

bool mfs_hdf5_verify_model(const MfsModel *model, MfsDamageVisitor visit, void *context,
                           GError **error)
{
    const GPtrArray *entries = model->catalogue->entries;
    for (guint i = 0; i < entries->len; i++) {
        const MfsEntry *entry = entries->pdata[i];
        g_autoptr(GError) problem = NULL;
        if (entry->same_as || mfs_hdf5_verify_data(&entry->tensor.data, &problem))
            continue;
        if (problem->domain == MFS_SYSTEM_ERROR) {
            g_propagate_error(error, g_steal_pointer(&problem));
            return false;
        }
        visit(context, entry, problem->message);
    }
    return true;
}

static bool visit_attributes(const MfsModel *model, const MfsEntry *entry,
                             MfsAttributeVisitor visit, void *context, GError **error)
{
    if (entry && !entry->origin)
        return true;
    return mfs_hdf5_visit_attributes(model->state, entry ? entry->origin : NULL, visit, context,
                                     error);
}

static bool check_edit(G_GNUC_UNUSED const MfsModel *model, const MfsEdits *edits,
                       const MfsEntry *entry, GError **error)
{
    MfsEntryEdit edit = mfs_edits_get(edits, entry);
    const MfsHdf5Node *node = entry->origin;
    if (edit.removed && node && node->is_broken)
        return mfs_refuse(error, "libhdf5 cannot remove what it cannot open (%s); use h5py",
                          node->tensor.data.unreadable);
    if (edit.removed)
        return true;
    if ((edit.name || !node) && !mfs_hdf5_check_name(mfs_edits_name(edits, entry), error))
        return false;
    if (!node)
        return entry->kind != MFS_ENTRY_TENSOR || mfs_hdf5_check_create(&entry->tensor, error);
    return !edit.values || mfs_hdf5_check_overwrite(node, error);
}

/* A group's contents have fates of their own, and stay where they are unless those say otherwise.
 */
static void pin_children(MfsHdf5Batch *batch, const MfsHdf5Node *group)
{
    for (const MfsHdf5Node *child = group->first_child; child; child = child->next_sibling)
        if (child->kind != MFS_HDF5_NAMED_TYPE)
            mfs_hdf5_batch_move(batch, child, child->path);
}

static void add_edit(MfsHdf5Batch *batch, const MfsEdits *edits, const MfsEntryEdit *edit)
{
    const MfsEntry *entry = edit->entry;
    const MfsHdf5Node *node = entry->origin;
    if (edit->removed) {
        if (node)
            mfs_hdf5_batch_remove(batch, node);
        return;
    }
    g_autoptr(GString) path = mfs_name_to_key(mfs_edits_name(edits, entry), '/');
    MfsTensor tensor = mfs_edits_tensor(edits, entry);
    if (!node && entry->kind == MFS_ENTRY_TENSOR)
        mfs_hdf5_batch_create(batch, path->str, &tensor);
    else if (!node)
        mfs_hdf5_batch_make_group(batch, path->str);
    if (node && edit->name)
        mfs_hdf5_batch_move(batch, node, path->str);
    if (node && edit->values)
        mfs_hdf5_batch_overwrite(batch, node, edit->values);
}

static bool stage(const MfsModel *model, const MfsEdits *edits, MfsCommit *commit, GError **error)
{
    g_autoptr(MfsHdf5Batch) batch = mfs_hdf5_batch_new(model->state);
    g_autoptr(GPtrArray) entry_edits = mfs_edits_list(edits);
    for (guint i = 0; i < entry_edits->len; i++) {
        const MfsEntryEdit *edit = entry_edits->pdata[i];
        if (edit->entry->origin)
            pin_children(batch, edit->entry->origin);
    }
    for (guint i = 0; i < entry_edits->len; i++)
        add_edit(batch, edits, entry_edits->pdata[i]);
    return mfs_hdf5_batch_stage(batch, commit, model->anchor, error);
}

static void close_model(void *state)
{
    mfs_hdf5_close(state);
}

static const MfsBackend backend = {
    .kind = "HDF5",
    .saves_empty_folders = true,
    .close = close_model,
    .attributes = visit_attributes,
    .verify = mfs_hdf5_verify_model,
    .check_edit = check_edit,
    .stage = stage,
};

bool mfs_hdf5_open_plain(MfsModel *model, MfsHdf5 *hdf5, GError **error)
{
    model->backend = &backend;
    model->state = hdf5;
    mfs_hdf5_add_attributes_document(hdf5, model->catalogue);
    return mfs_hdf5_add_stored(hdf5, model->catalogue, error);
}
