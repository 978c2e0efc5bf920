/* Looking at a mount's tree. What lies inside a model is passed on to that model's session. */
#include "mirror.h"

/* The root of a folder of models has these two besides its places. */
enum { CONTROL_INODE = MFS_ROOT_INODE + 1, LOG_INODE };
enum { DOTS = 2 };

#define CONTROL_NAME ".modelfs"
#define LOG_NAME "log"

struct MfsOpenFolder {
    MfsRouter *router;
    uint64_t number;
    /* Inside a model. */
    MfsRoute route;
    GArray *children; /* see mfs_inode_list() */
    bool is_stable;
    /* Above the models. */
    GPtrArray *places;
    bool was_listed;
};

bool mfs_router_is_own_log(const MfsRouter *router, uint64_t number)
{
    return !router->root->is_model && number == LOG_INODE;
}

static MfsInode describe_own(MfsRouter *router, uint64_t number)
{
    MfsInode inode = mfs_place_describe(router, router->root);
    inode.number = inode.stat.st_ino = number;
    inode.is_mirrored = false;
    if (number == LOG_INODE) {
        inode.stat.st_mode = S_IFREG | (inode.stat.st_mode & 0444);
        inode.stat.st_size = (off_t)mfs_log_size(router->root->log);
    }
    return inode;
}

bool mfs_router_stat(MfsRouter *router, uint64_t number, MfsInode *inode, GError **error)
{
    MfsPlace *place = mfs_place_of(router, number);
    bool is_top = number == place->inode_base + MFS_ROOT_INODE;
    if (router->root->is_model || (place->is_model && !is_top)) {
        g_auto(MfsRoute) route = {0};
        return mfs_route_find(router, number, &route, error) &&
               mfs_inode_stat(route.session, number, inode, error);
    }
    /* A subfolder's change is left for the next lookup to notice. */
    if (place->is_model || place == router->root)
        mfs_place_stat(router, place, NULL);
    *inode = is_top ? mfs_place_describe(router, place) : describe_own(router, number);
    return true;
}

bool mfs_router_lookup(MfsRouter *router, uint64_t folder, const char *filename, MfsInode *inode,
                       GError **error)
{
    MfsPlace *place = mfs_place_of(router, folder);
    if (place->is_model) {
        g_auto(MfsRoute) route = {0};
        return mfs_route_find(router, folder, &route, error) &&
               mfs_inode_lookup(route.session, folder, filename, inode, error);
    }
    if (folder == CONTROL_INODE) {
        *inode = describe_own(router, LOG_INODE);
        return g_str_equal(filename, LOG_NAME) || mfs_fail_errno(error, ENOENT, "%s", filename);
    }
    if (folder == MFS_ROOT_INODE && g_str_equal(filename, CONTROL_NAME)) {
        *inode = describe_own(router, CONTROL_INODE);
        return true;
    }
    const MfsPlace *child = mfs_mirror_find(router, place, filename, error);
    if (child)
        *inode = mfs_place_describe(router, child);
    return child != NULL;
}

static bool open_in_model(MfsOpenFolder *folder, GError **error)
{
    MfsInode inode;
    if (!mfs_route_find(folder->router, folder->number, &folder->route, error) ||
        !mfs_inode_stat(folder->route.session, folder->number, &inode, error))
        return false;
    /* Under `edit`, a write through npy/ can add to a folder behind the kernel's back. */
    folder->is_stable = inode.stable && mfs_session_mode(folder->route.session) != MFS_MODE_EDIT;
    return true;
}

static bool read_places(MfsOpenFolder *folder, GError **error)
{
    g_clear_pointer(&folder->places, g_ptr_array_unref);
    folder->places =
        folder->number == CONTROL_INODE
            ? g_ptr_array_new()
            : mfs_mirror_list(folder->router, mfs_place_of(folder->router, folder->number), error);
    return folder->places != NULL;
}

MfsOpenFolder *mfs_open_folder_new(MfsRouter *router, uint64_t number, GError **error)
{
    MfsOpenFolder *folder = g_new(MfsOpenFolder, 1);
    *folder =
        (MfsOpenFolder){router, number, .children = g_array_new(FALSE, FALSE, sizeof(uint64_t))};
    if (mfs_router_is_in_model(router, number) ? open_in_model(folder, error)
                                               : read_places(folder, error))
        return folder;
    mfs_open_folder_free(folder);
    return NULL;
}

void mfs_open_folder_free(MfsOpenFolder *folder)
{
    mfs_route_clear(&folder->route);
    g_array_unref(folder->children);
    g_clear_pointer(&folder->places, g_ptr_array_unref);
    g_free(folder);
}

bool mfs_open_folder_is_stable(const MfsOpenFolder *folder)
{
    return folder->is_stable;
}

/* Gives the name of the entry at `position`, or NULL past the end. */
static const char *entry_at(const MfsOpenFolder *folder, size_t position, MfsInode *inode)
{
    MfsRouter *router = folder->router;
    const MfsPlace *place = mfs_place_of(router, folder->number);
    if (folder->number == CONTROL_INODE && (position == 0 || position == DOTS)) {
        *inode = describe_own(router, position == 0 ? CONTROL_INODE : LOG_INODE);
        return position == 0 ? "." : LOG_NAME;
    }
    if (position < DOTS) {
        *inode = mfs_place_describe(router, position > 0 && place->parent ? place->parent : place);
        return position == 0 ? "." : "..";
    }
    if (position - DOTS >= folder->places->len)
        return NULL;
    const MfsPlace *child = folder->places->pdata[position - DOTS];
    *inode = mfs_place_describe(router, child);
    return child->name;
}

bool mfs_open_folder_list(MfsOpenFolder *folder, size_t position, MfsChildVisitor visit,
                          void *context, GError **error)
{
    if (folder->route.session) {
        mfs_inode_list(folder->route.session, folder->number, folder->children, position, visit,
                       context);
        return true;
    }
    bool is_rewound = position == 0 && folder->was_listed;
    if ((is_rewound || !folder->places) && !read_places(folder, error))
        return false;
    folder->was_listed = true;
    MfsInode inode;
    for (const char *name; (name = entry_at(folder, position, &inode));)
        if (!visit(context, name, &inode, ++position))
            break;
    return true;
}
