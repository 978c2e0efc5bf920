#include "link_steps.h"

#include <string.h>

typedef struct {
    const char *path; /* NULL if the link goes */
    bool relinked;    /* it moves by itself, not just with its group */
} Place;

typedef struct {
    const MfsHdf5Batch *batch;
    const MfsHdf5 *hdf5;
    Place *places; /* by index */
    GStringChunk *paths;
    GByteArray *edits;
    GHashTable *renamed_to; /* the paths that links have been given without leaving their group */
} Planner;

static Place place_of(const Planner *planner, const MfsHdf5Node *node)
{
    const MfsHdf5Node *parent = node->parent;
    const char *above = planner->places[parent->index].path;
    const char *carried = above ? node->path : NULL;
    if (above && above != parent->path) {
        g_autofree char *path = g_strconcat(above, "/", node->leaf, NULL);
        carried = g_string_chunk_insert(planner->paths, path);
    }
    if (g_hash_table_contains(planner->batch->removed, node))
        return (Place){NULL};
    const char *moved = g_hash_table_lookup(planner->batch->moves, node);
    return moved && g_strcmp0(moved, carried) != 0 ? (Place){moved, true} : (Place){carried};
}

static void add_link_edit(Planner *planner, MfsHdf5Edit edit, const MfsHdf5Node *node)
{
    mfs_message_add_number(planner->edits, edit);
    mfs_message_add_number(planner->edits, mfs_hdf5_link(node->parent)->address);
    mfs_message_add_text(planner->edits, node->leaf);
}

/* A group takes its contents with it, unless it lives on under another hard link. */
static bool needs_unlink(const Planner *planner, const MfsHdf5Node *node)
{
    if (planner->places[node->index].path)
        return false;
    return planner->places[node->parent->index].path ||
           (planner->hdf5->has_shared_groups &&
            g_hash_table_contains(planner->batch->removed, node));
}

static int compare_arrivals(const void *a, const void *b)
{
    return strcmp((*(const Place *const *)a)->path, (*(const Place *const *)b)->path);
}

/* The new name of a link that stays in its group, if nothing there has that name; else NULL. */
static const char *free_name(const Planner *planner, const MfsHdf5Node *node)
{
    const char *path = planner->places[node->index].path;
    const char *group = planner->places[node->parent->index].path;
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    size_t group_size = slash ? (size_t)(slash - path) : 0;
    bool stays = group && strlen(group) == group_size && strncmp(path, group, group_size) == 0;
    return stays && !mfs_hdf5_find(planner->hdf5, node->parent, name) ? name : NULL;
}

/* One step instead of leaving and arriving. The groups above must not have moved yet. */
static bool try_rename(Planner *planner, const MfsHdf5Node *node)
{
    const char *name = free_name(planner, node);
    if (!name || !g_hash_table_add(planner->renamed_to, (char *)planner->places[node->index].path))
        return false;
    g_autofree char *path = g_build_path("/", node->parent->path, name, NULL);
    add_link_edit(planner, MFS_HDF5_EDIT_RENAME, node);
    mfs_message_add_text(planner->edits, path);
    return true;
}

/* All links leave before any arrives, and a group arrives before what goes into it. */
static void plan_links(Planner *planner)
{
    g_autoptr(GPtrArray) arrivals = g_ptr_array_new();
    for (size_t i = planner->hdf5->count - 1; i > 0; i--) {
        const MfsHdf5Node *node = mfs_hdf5_node(planner->hdf5, i);
        if (planner->places[i].relinked && !try_rename(planner, node)) {
            add_link_edit(planner, MFS_HDF5_EDIT_DETACH, node);
            mfs_message_add_number(planner->edits, i);
            g_ptr_array_add(arrivals, &planner->places[i]);
        } else if (needs_unlink(planner, node)) {
            add_link_edit(planner, MFS_HDF5_EDIT_UNLINK, node);
        }
    }
    g_ptr_array_sort(arrivals, compare_arrivals);
    for (guint i = 0; i < arrivals->len; i++) {
        const Place *place = arrivals->pdata[i];
        mfs_message_add_number(planner->edits, MFS_HDF5_EDIT_ATTACH);
        mfs_message_add_number(planner->edits, (uint64_t)(place - planner->places));
        mfs_message_add_text(planner->edits, place->path);
    }
}

/* What a soft link must say to lead where it did, or NULL if it still does. */
static char *new_target(const Planner *planner, const MfsHdf5Node *link)
{
    const Place *own = &planner->places[link->index];
    bool is_relative = *link->target != '/';
    bool disturbed = is_relative && own->relinked;
    const MfsHdf5Node *reached = is_relative ? link->parent : mfs_hdf5_node(planner->hdf5, 0);
    const char *rest = link->target;
    const MfsHdf5Node *next = reached;
    for (const char *after = rest; *after && (next = mfs_hdf5_step(next, &after));) {
        if (!planner->places[next->index].path)
            continue; /* it goes, but what lies beyond it may have moved out */
        disturbed |= next != reached && planner->places[next->index].relinked;
        reached = next;
        rest = after;
    }
    const char *start = planner->places[reached->index].path;
    if (!disturbed)
        return NULL;
    g_autofree char *path = g_build_path("/", "/", start ? start : reached->path, rest, NULL);

    const char *slash = strrchr(own->path, '/');
    size_t group_size = slash ? (size_t)(slash - own->path) + 1 : 0;
    if (is_relative && strncmp(path + 1, own->path, group_size) == 0 && path[1 + group_size])
        return g_strdup(path + 1 + group_size);
    return g_steal_pointer(&path);
}

static void plan_soft_links(Planner *planner)
{
    for (size_t i = 1; i < planner->hdf5->count; i++) {
        const MfsHdf5Node *node = mfs_hdf5_node(planner->hdf5, i);
        const char *path = planner->places[i].path;
        bool follows = node->kind == MFS_HDF5_SOFT_LINK && path;
        g_autofree char *target = follows ? new_target(planner, node) : NULL;
        if (!target || strcmp(target, node->target) == 0)
            continue;
        mfs_message_add_number(planner->edits, MFS_HDF5_EDIT_RETARGET);
        mfs_message_add_text(planner->edits, path);
        mfs_message_add_text(planner->edits, target);
    }
}

static void plan_groups(Planner *planner)
{
    const MfsHdf5Batch *batch = planner->batch;
    for (guint i = 0; i < batch->groups->len; i++) {
        mfs_message_add_number(planner->edits, MFS_HDF5_EDIT_MAKE_GROUP);
        mfs_message_add_text(planner->edits, batch->groups->pdata[i]);
    }
    g_byte_array_append(planner->edits, batch->attribute_removals->data,
                        batch->attribute_removals->len);
    g_byte_array_append(planner->edits, batch->attribute_settings->data,
                        batch->attribute_settings->len);
}

/* In the order of a listing, where the end of a component comes before any byte. */
static bool is_listed_before(const char *one, const char *other)
{
    size_t at = 0;
    while (one[at] && one[at] == other[at])
        at++;
    if (!one[at] || !other[at])
        return other[at];
    return one[at] == '/' || (other[at] != '/' && (guchar)one[at] < (guchar)other[at]);
}

/* A group with several links shows under the first, and an edit must not change which that is. */
static bool check_shared_group(const Planner *planner, const MfsHdf5Node *node, GError **error)
{
    const char *path = planner->places[node->index].path;
    if (node->kind != MFS_HDF5_GROUP || !node->same_as || !path)
        return true;
    const char *first = planner->places[node->same_as->index].path;
    return (first && is_listed_before(first, path)) ||
           mfs_refuse(error,
                      "%s is a second hard link to the group %s, which would then show there "
                      "instead; remove that link first, or choose a name that sorts before it",
                      node->path, node->same_as->path);
}

bool mfs_hdf5_link_steps_make(const MfsHdf5Batch *batch, MfsHdf5LinkSteps *steps, GError **error)
{
    const MfsHdf5 *hdf5 = batch->hdf5;
    *steps = (MfsHdf5LinkSteps){g_byte_array_new(), g_ptr_array_new()};
    g_autofree Place *places = g_new0(Place, hdf5->count);
    g_autoptr(GStringChunk) paths = g_string_chunk_new(4096);
    g_autoptr(GHashTable) renamed_to = g_hash_table_new(g_str_hash, g_str_equal);
    Planner planner = {batch, hdf5, places, paths, steps->edits, renamed_to};
    places[0].path = mfs_hdf5_node(hdf5, 0)->path;
    for (size_t i = 1; i < hdf5->count; i++)
        places[i] = place_of(&planner, mfs_hdf5_node(hdf5, i));
    for (size_t i = 1; i < hdf5->count; i++) {
        const MfsHdf5Node *node = mfs_hdf5_node(hdf5, i);
        if (!check_shared_group(&planner, node, error))
            return false;
        if (node->kind == MFS_HDF5_DATASET && !places[i].path)
            g_ptr_array_add(steps->removed_datasets, (void *)node);
    }
    mfs_message_add_number(steps->edits, MFS_HDF5_EDIT);
    plan_links(&planner);
    plan_soft_links(&planner);
    plan_groups(&planner);
    return true;
}

void mfs_hdf5_link_steps_clear(MfsHdf5LinkSteps *steps)
{
    g_byte_array_unref(steps->edits);
    g_ptr_array_unref(steps->removed_datasets);
}
