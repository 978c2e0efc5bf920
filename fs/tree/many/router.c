/* A router's life, and what it does to all of its open models at once. */
#include "open_models.h"

#include "../session_private.h"

#include <stdlib.h>

static MfsRouter *new_router(const char *path, bool is_model)
{
    MfsRouter *router = g_new(MfsRouter, 1);
    *router = (MfsRouter){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .wake_closer = PTHREAD_COND_INITIALIZER,
        .places = g_ptr_array_new_with_free_func((GDestroyNotify)mfs_place_free),
    };
    router->root = mfs_place_add(router, NULL, "", path, is_model);
    return router;
}

MfsRouter *mfs_router_new_for_model(MfsSession *session)
{
    MfsRouter *router = new_router(session->path, true);
    router->options.mode = session->mode;
    mfs_log_unref(router->root->log);
    router->root->log = mfs_log_ref(session->log);
    mfs_open_models_add(router, router->root, session);
    return router;
}

MfsRouter *mfs_router_new_for_folder(const char *path, const MfsSessionOptions *options,
                                     GError **error)
{
    g_autofree char *absolute = realpath(path, NULL);
    if (!absolute || access(absolute, R_OK | X_OK) != 0) {
        mfs_error_set_errno(error, errno, "%s", path);
        return NULL;
    }
    /* Models are found by their paths, for as long as the mount lasts. */
    g_autofree char *inside = g_build_filename(absolute, "/", NULL);
    g_autofree char *hidden = g_build_filename(options->mount_point, "/", NULL);
    if (g_str_has_prefix(inside, hidden)) {
        g_set_error(
            error, MFS_ERROR, MFS_ERROR_USAGE,
            "a mount on %s would hide the models of %s from itself; mount on another folder",
            options->mount_point, path);
        return NULL;
    }
    g_autoptr(MfsRouter) router = new_router(absolute, false);
    router->options = *options;
    mfs_place_stat(router, router->root, NULL);
    return mfs_open_models_start_closer(router, error) ? g_steal_pointer(&router) : NULL;
}

void mfs_router_free(MfsRouter *router)
{
    if (!router)
        return;
    mfs_open_models_stop_closer(router);
    g_queue_clear(&router->open);
    g_ptr_array_unref(router->places);
    g_free(router);
}

MfsMode mfs_router_mode(const MfsRouter *router)
{
    return router->options.mode;
}

MfsLog *mfs_router_log(MfsRouter *router, uint64_t number)
{
    return mfs_place_of(router, number)->log;
}

bool mfs_router_is_in_model(MfsRouter *router, uint64_t number)
{
    return mfs_place_of(router, number)->is_model;
}

bool mfs_router_is_same_model(uint64_t number, uint64_t other)
{
    return number >> MFS_PLACE_SHIFT == other >> MFS_PLACE_SHIFT;
}

static bool save_each(MfsRouter *router, const MfsPlace *top,
                      bool (*save)(MfsSession *session, GError **error), GError **error)
{
    g_autoptr(GArray) routes = mfs_open_models_within(router, top);
    g_autoptr(GError) failures = NULL;
    for (guint i = 0; i < routes->len; i++) {
        g_autoptr(GError) failure = NULL;
        if (save(g_array_index(routes, MfsRoute, i).session, &failure))
            continue;
        if (failures)
            g_prefix_error(&failure, "%s. Also: ", failures->message);
        g_clear_error(&failures);
        failures = g_steal_pointer(&failure);
        if (g_error_matches(failures, MFS_SYSTEM_ERROR, EINTR))
            break;
    }
    if (!failures)
        return true;
    g_propagate_error(error, g_steal_pointer(&failures));
    return false;
}

bool mfs_router_commit(MfsRouter *router, uint64_t number, GError **error)
{
    return save_each(router, mfs_place_of(router, number), mfs_session_commit, error);
}

bool mfs_router_finish(MfsRouter *router, GError **error)
{
    return save_each(router, router->root, mfs_session_finish, error);
}

bool mfs_router_holds_edits(MfsRouter *router)
{
    return mfs_open_models_hold_edits(router, router->root);
}

void mfs_router_set_discard(MfsRouter *router, bool discard)
{
    g_autoptr(GArray) routes = mfs_open_models_within(router, router->root);
    for (guint i = 0; i < routes->len; i++)
        mfs_session_set_discard(g_array_index(routes, MfsRoute, i).session, discard);
}

void mfs_router_set_device(MfsRouter *router, dev_t mount)
{
    router->device = mount;
    if (router->root->is_model)
        mfs_session_set_device(router->root->session, mount);
}
