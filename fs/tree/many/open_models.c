#include "open_models.h"

#include "../session_private.h"

#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>

enum {
    /* An HDF5 model has a worker process of several megabytes, so few idle ones are kept. */
    MAX_IDLE = 8,
    IDLE_MICROSECONDS = 5 * G_USEC_PER_SEC,
    /* A model needs a few descriptors besides its files, which may take half of the limit. */
    DESCRIPTORS_FOR_MODEL = 12,
};

void mfs_open_models_add(MfsRouter *router, MfsPlace *model, MfsSession *session)
{
    model->session = session;
    model->node_count = session->tree.by_id->len;
    model->last_used = g_get_monotonic_time();
    g_queue_push_head(&router->open, model);
    pthread_cond_signal(&router->wake_closer);
}

/* Needs the router's lock. The route has no session if the model is closed. */
static MfsRoute route_to(MfsRouter *router, MfsPlace *model)
{
    model->users += model->session != NULL;
    return (MfsRoute){router, model->inode_base + MFS_ROOT_INODE, model->session};
}

void mfs_route_clear(MfsRoute *route)
{
    if (!route->session)
        return;
    MfsPlace *model = mfs_place_of(route->router, route->number);
    MFS_LOCK_SCOPE(&route->router->lock);
    model->users--;
    route->session = NULL;
}

GArray *mfs_open_models_within(MfsRouter *router, const MfsPlace *top)
{
    GArray *routes = g_array_new(FALSE, FALSE, sizeof(MfsRoute));
    g_array_set_clear_func(routes, (GDestroyNotify)mfs_route_clear);
    MFS_LOCK_SCOPE(&router->lock);
    for (const GList *link = router->open.tail; link; link = link->prev) {
        if (!mfs_place_is_within(link->data, top))
            continue;
        MfsRoute route = route_to(router, link->data);
        g_array_append_val(routes, route);
    }
    return routes;
}

/* Unlike mfs_session_holds_edits(), this waits for no commit, and counts the edits of one. */
static bool has_edits(MfsSession *session)
{
    MFS_LOCK_SCOPE(&session->lock);
    return !mfs_edits_is_empty(session->edits);
}

bool mfs_open_models_hold_edits(MfsRouter *router, const MfsPlace *top)
{
    g_autoptr(GArray) routes = mfs_open_models_within(router, top);
    for (guint i = 0; i < routes->len; i++)
        if (has_edits(g_array_index(routes, MfsRoute, i).session))
            return true;
    return false;
}

/* The session's model, or NULL if it has edits, whose commit may be replacing the files now. */
static MfsModel *settled_model(MfsSession *session)
{
    MFS_LOCK_SCOPE(&session->lock);
    return mfs_edits_is_empty(session->edits) ? mfs_model_ref(session->model) : NULL;
}

/* Whether an open model may stay, although its stamp no longer matches: as after its own commit. */
static bool renew_stamp(MfsRouter *router, MfsPlace *place, MfsSession *session)
{
    g_autoptr(MfsModel) model = settled_model(session);
    if (!model)
        return true;
    MfsStamp *stamp = mfs_stamp_take(model, place->path, NULL);
    if (!stamp) {
        g_autoptr(MfsModel) now = settled_model(session);
        return now != model;
    }
    MFS_LOCK_SCOPE(&router->lock);
    mfs_stamp_unref(place->stamp);
    place->stamp = stamp;
    return true;
}

bool mfs_open_models_confirm(MfsRouter *router, MfsPlace *model)
{
    g_autoptr(MfsStamp) stamp = NULL;
    g_auto(MfsRoute) route = {0};
    {
        MFS_LOCK_SCOPE(&router->lock);
        if (model->is_retired || !model->stamp)
            return !model->is_retired;
        stamp = mfs_stamp_ref(model->stamp);
        route = route_to(router, model);
    }
    if (mfs_stamp_matches(stamp) || (route.session && !mfs_stamp_awaits_files(stamp) &&
                                     renew_stamp(router, model, route.session)))
        return true;
    MFS_LOCK_SCOPE(&router->lock);
    mfs_place_retire(model);
    return false;
}

/* Whether opening the model again would give another tree, or other inode numbers. */
static bool was_edited(const MfsPlace *model)
{
    MfsSession *session = model->session;
    MFS_LOCK_SCOPE(&session->lock);
    return session->epoch > 1 || session->tree.by_id->len != model->node_count;
}

/*
 * Closing an edited model retires it, which a shell that is inside would notice. So such a model
 * stays however long it is idle, and gives way only to other edited ones.
 */
static void take_idle(MfsRouter *router, GPtrArray *sessions)
{
    MFS_LOCK_SCOPE(&router->lock);
    int64_t now = g_get_monotonic_time();
    unsigned kept[2] = {0}; /* by whether they were edited */
    for (GList *link = router->open.head, *next; link; link = next) {
        next = link->next;
        MfsPlace *model = link->data;
        if (model->users > 0 || has_edits(model->session))
            continue;
        bool is_edited = was_edited(model);
        bool is_wanted = is_edited || now - model->last_used < IDLE_MICROSECONDS;
        if (!model->is_retired && is_wanted && kept[is_edited]++ < MAX_IDLE)
            continue;
        if (is_edited)
            mfs_place_retire(model);
        g_ptr_array_add(sessions, g_steal_pointer(&model->session));
        g_queue_delete_link(&router->open, link);
    }
}

bool mfs_open_models_close_idle(MfsRouter *router)
{
    g_autoptr(GPtrArray) sessions =
        g_ptr_array_new_with_free_func((GDestroyNotify)mfs_session_free);
    take_idle(router, sessions);
    return sessions->len > 0;
}

/* Descriptors must be left for committing the edits that the open models hold. */
static bool check_room(MfsRouter *router, GError **error)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    MFS_LOCK_SCOPE(&router->lock);
    unsigned busy = 0;
    for (const GList *link = router->open.head; link; link = link->next) {
        const MfsPlace *model = link->data;
        busy += model->users > 0 || has_edits(model->session);
    }
    if (busy < limit.rlim_cur / DESCRIPTORS_FOR_MODEL)
        return true;
    g_set_error(error, MFS_SYSTEM_ERROR, EMFILE,
                "%u models hold edits or open files, which is all that ulimit -n allows; save the "
                "edits with: sync %s",
                busy, router->options.mount_point);
    return false;
}

/* Whatever the cause, a model that cannot be opened gives EIO. */
static bool fail_to_open(GError **error)
{
    if (error && !g_error_matches(*error, MFS_SYSTEM_ERROR, EINTR)) {
        (*error)->domain = MFS_ERROR;
        (*error)->code = MFS_ERROR_DAMAGED;
    }
    return mfs_fail_within(error, "cannot open ");
}

static bool fail_as_retired(GError **error)
{
    return mfs_fail(error, MFS_ERROR_STALE,
                    "the model was replaced, removed or closed; enter it again by its path");
}

/* Needs the router's lock. */
static bool use_if_open(MfsRouter *router, MfsPlace *model, MfsRoute *route)
{
    if (!model->session)
        return false;
    *route = route_to(router, model);
    model->last_used = g_get_monotonic_time();
    GList *link = g_queue_find(&router->open, model);
    g_queue_unlink(&router->open, link);
    g_queue_push_head_link(&router->open, link);
    return true;
}

static bool find_open(MfsRouter *router, MfsPlace *model, MfsRoute *route)
{
    MFS_LOCK_SCOPE(&router->lock);
    return use_if_open(router, model, route);
}

/* The same files give the same tree, so the numbers that the kernel remembers stay right. */
static bool adopt(MfsRouter *router, MfsPlace *model, MfsSession **session, MfsStamp **stamp,
                  MfsRoute *route)
{
    MFS_LOCK_SCOPE(&router->lock);
    if (model->stamp && model->node_count != (*session)->tree.by_id->len)
        mfs_place_retire(model);
    if (model->is_retired)
        return false;
    if (!model->stamp)
        model->stamp = g_steal_pointer(stamp);
    mfs_open_models_add(router, model, g_steal_pointer(session));
    return use_if_open(router, model, route);
}

static bool open_model(MfsRouter *router, MfsPlace *model, MfsRoute *route, GError **error)
{
    MFS_LOCK_SCOPE(&model->loading);
    if (find_open(router, model, route))
        return true;
    if (!mfs_open_models_confirm(router, model))
        return fail_as_retired(error);
    if (!check_room(router, error))
        return false;
    MfsSessionOptions options = router->options;
    options.place = model->label;
    options.inode_base = model->inode_base;
    options.log = model->log;
    g_autoptr(MfsSession) session = mfs_session_open(model->path, &options, error);
    g_autoptr(MfsStamp) stamp = session ? mfs_stamp_take(session->model, model->path, error) : NULL;
    if (!stamp)
        return fail_to_open(error);
    mfs_session_set_device(session, router->device);
    return (mfs_open_models_confirm(router, model) &&
            adopt(router, model, &session, &stamp, route)) ||
           fail_as_retired(error);
}

bool mfs_route_find(MfsRouter *router, uint64_t number, MfsRoute *route, GError **error)
{
    *route = (MfsRoute){0};
    MfsPlace *place = mfs_place_of(router, number);
    if (!place->is_model)
        return mfs_refuse(error, "only what is inside a model can be edited here; move, add or "
                                 "remove whole models in the folder that is mounted");
    if (find_open(router, place, route))
        return true;
    if (!open_model(router, place, route, error))
        return false;
    mfs_open_models_close_idle(router);
    return true;
}

/* Waits for a second, and then for as long as no model is open. Gives false at the stop. */
static bool await_next_round(MfsRouter *router)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    MFS_LOCK_SCOPE(&router->lock);
    while (!router->is_stopping &&
           pthread_cond_timedwait(&router->wake_closer, &router->lock, &deadline) == 0)
        continue;
    while (!router->is_stopping && router->open.length == 0)
        pthread_cond_wait(&router->wake_closer, &router->lock);
    return !router->is_stopping;
}

static void *run_closer(void *context)
{
    MfsRouter *router = context;
    while (await_next_round(router)) {
        GArray *routes = mfs_open_models_within(router, router->root);
        for (guint i = 0; i < routes->len; i++)
            mfs_open_models_confirm(
                router, mfs_place_of(router, g_array_index(routes, MfsRoute, i).number));
        g_array_unref(routes);
        if (mfs_open_models_close_idle(router))
            malloc_trim(0);
    }
    return NULL;
}

bool mfs_open_models_start_closer(MfsRouter *router, GError **error)
{
    /* The signals that end a mount must wake the thread that serves it. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int errnum = pthread_create(&router->closer, NULL, run_closer, router);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    router->has_closer = errnum == 0;
    return router->has_closer || mfs_fail_errno(error, errnum, "cannot start a thread");
}

void mfs_open_models_stop_closer(MfsRouter *router)
{
    {
        MFS_LOCK_SCOPE(&router->lock);
        router->is_stopping = true;
        pthread_cond_signal(&router->wake_closer);
    }
    if (router->has_closer)
        pthread_join(router->closer, NULL);
}
