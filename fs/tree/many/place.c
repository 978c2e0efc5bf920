#include "place.h"

MfsPlace *mfs_place_add(MfsRouter *router, MfsPlace *parent, const char *name, const char *path,
                        bool is_model)
{
    MfsPlace *place = g_new(MfsPlace, 1);
    *place = (MfsPlace){
        .inode_base = (uint64_t)router->places->len << MFS_PLACE_SHIFT,
        .parent = parent,
        .name = g_strdup(name),
        .label = g_build_filename(parent ? parent->label : "", name, NULL),
        .path = g_strdup(path),
        .is_model = is_model,
        .loading = PTHREAD_MUTEX_INITIALIZER,
        .children = is_model ? NULL : g_hash_table_new(g_str_hash, g_str_equal),
    };
    place->log = mfs_log_new(parent ? router->root->log : NULL, place->label);
    g_ptr_array_add(router->places, place);
    if (parent)
        g_hash_table_replace(parent->children, place->name, place);
    return place;
}

static void retire_child(G_GNUC_UNUSED void *name, void *child, G_GNUC_UNUSED void *context)
{
    mfs_place_retire(child);
}

void mfs_place_retire(MfsPlace *place)
{
    place->is_retired = true;
    g_clear_pointer(&place->stamp, mfs_stamp_unref);
    if (place->children)
        g_hash_table_foreach(place->children, retire_child, NULL);
}

void mfs_place_free(MfsPlace *place)
{
    mfs_session_free(place->session);
    mfs_stamp_unref(place->stamp);
    g_clear_pointer(&place->children, g_hash_table_unref);
    mfs_log_unref(place->log);
    g_free(place->path);
    g_free(place->label);
    g_free(place->name);
    g_free(place);
}

MfsPlace *mfs_place_of(MfsRouter *router, uint64_t number)
{
    uint64_t index = number >> MFS_PLACE_SHIFT;
    if (index == 0)
        return router->root;
    MFS_LOCK_SCOPE(&router->lock);
    return index < router->places->len ? router->places->pdata[index] : router->root;
}

bool mfs_place_is_within(const MfsPlace *place, const MfsPlace *top)
{
    while (place && place != top)
        place = place->parent;
    return place != NULL;
}

bool mfs_place_is_retired(MfsRouter *router, const MfsPlace *place)
{
    MFS_LOCK_SCOPE(&router->lock);
    return place->is_retired;
}

bool mfs_place_stat(MfsRouter *router, MfsPlace *place, bool *changed)
{
    struct stat state;
    if (stat(place->path, &state) != 0)
        return false;
    MFS_LOCK_SCOPE(&router->lock);
    if (changed)
        *changed = !mfs_stat_is_unchanged(&place->state, &state);
    place->state = state;
    return true;
}

MfsInode mfs_place_describe(MfsRouter *router, const MfsPlace *place)
{
    MFS_LOCK_SCOPE(&router->lock);
    const struct stat *state = &place->state;
    mode_t allowed = state->st_mode & (place->is_model ? 0666 : ACCESSPERMS);
    uint64_t number = place->inode_base + MFS_ROOT_INODE;
    return (MfsInode){
        .number = number,
        .is_mirrored = true,
        .stat = {.st_ino = number,
                 .st_mode = S_IFDIR | allowed | (place->is_model ? (allowed & 0444) >> 2 : 0),
                 .st_nlink = 1,
                 .st_uid = state->st_uid,
                 .st_gid = state->st_gid,
                 .st_atim = state->st_mtim,
                 .st_mtim = state->st_mtim,
                 .st_ctim = state->st_mtim},
    };
}
