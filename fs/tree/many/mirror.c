#include "mirror.h"

#include "modelfs/storage/contents.h"
#include "open_models.h"

#include <string.h>

static MfsPlace *child_of(MfsRouter *router, const MfsPlace *folder, const char *name)
{
    MFS_LOCK_SCOPE(&router->lock);
    return g_hash_table_lookup(folder->children, name);
}

static bool is_current(MfsRouter *router, MfsPlace *place)
{
    return place->is_model ? mfs_open_models_confirm(router, place)
                           : !mfs_place_is_retired(router, place);
}

/* Held edits are never dropped unseen, so their model stays even when its files are gone. */
static bool must_stay(MfsRouter *router, const MfsPlace *place)
{
    return !mfs_place_is_retired(router, place) && mfs_open_models_hold_edits(router, place);
}

static void remove_place(MfsRouter *router, MfsPlace *place)
{
    MFS_LOCK_SCOPE(&router->lock);
    mfs_place_retire(place);
    g_hash_table_remove(place->parent->children, place->name);
}

static MfsPlace *place_for(MfsRouter *router, MfsPlace *folder, const MfsFolderItem *item)
{
    MfsPlace *old = child_of(router, folder, item->name);
    bool is_alike = old && old->is_model == item->is_model && g_str_equal(old->path, item->path);
    if (old && (is_alike ? is_current(router, old) : must_stay(router, old)))
        return old;
    if (old)
        remove_place(router, old);
    MFS_LOCK_SCOPE(&router->lock);
    return mfs_place_add(router, folder, item->name, item->path, item->is_model);
}

static GList *children_of(MfsRouter *router, const MfsPlace *folder)
{
    MFS_LOCK_SCOPE(&router->lock);
    return g_hash_table_get_values(folder->children);
}

static int compare_places(const void *a, const void *b)
{
    return strverscmp((*(MfsPlace *const *)a)->name, (*(MfsPlace *const *)b)->name);
}

/* A folder that is gone is empty, but for what must stay. */
static GPtrArray *read_items(const MfsPlace *folder, GError **error)
{
    g_autoptr(GError) cause = NULL;
    GPtrArray *items = mfs_contents_list(folder->path, &cause);
    if (items)
        return items;
    if (mfs_error_to_errno(cause) == ENOENT || mfs_error_to_errno(cause) == ENOTDIR)
        return g_ptr_array_new();
    g_propagate_error(error, g_steal_pointer(&cause));
    return NULL;
}

static GPtrArray *read_folder(MfsRouter *router, MfsPlace *folder, GError **error)
{
    MFS_LOCK_SCOPE(&folder->loading);
    if (mfs_place_is_retired(router, folder)) {
        g_set_error(error, MFS_ERROR, MFS_ERROR_STALE, "the folder was removed");
        return NULL;
    }
    g_autoptr(GPtrArray) items = read_items(folder, error);
    if (!items)
        return NULL;
    g_autoptr(GHashTable) found = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < items->len; i++) {
        MfsPlace *place = place_for(router, folder, items->pdata[i]);
        if (mfs_place_stat(router, place, NULL))
            g_hash_table_add(found, place);
    }
    GPtrArray *places = g_ptr_array_new();
    g_autoptr(GList) children = children_of(router, folder);
    for (const GList *child = children; child; child = child->next) {
        if (g_hash_table_contains(found, child->data) || must_stay(router, child->data))
            g_ptr_array_add(places, child->data);
        else
            remove_place(router, child->data);
    }
    g_ptr_array_sort(places, compare_places);
    return places;
}

GPtrArray *mfs_mirror_list(MfsRouter *router, MfsPlace *folder, GError **error)
{
    GPtrArray *places = read_folder(router, folder, error);
    mfs_open_models_close_idle(router);
    return places;
}

/* A subfolder that has changed may have become a model, as a SavedModel's does. */
static bool can_trust(MfsRouter *router, MfsPlace *place)
{
    bool changed;
    return mfs_place_stat(router, place, &changed) && (place->is_model || !changed) &&
           is_current(router, place);
}

MfsPlace *mfs_mirror_find(MfsRouter *router, MfsPlace *folder, const char *name, GError **error)
{
    MfsPlace *place = child_of(router, folder, name);
    if (*name != '.' && !(place && can_trust(router, place))) {
        g_autoptr(GPtrArray) places = mfs_mirror_list(router, folder, error);
        if (!places)
            return NULL;
        place = child_of(router, folder, name);
    }
    if (!place)
        mfs_error_set_errno(error, ENOENT, "%s", name);
    return place;
}
