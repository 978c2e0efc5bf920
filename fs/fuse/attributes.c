/* Extended attributes. They cannot be set, and ENOSYS tells the kernel to stop asking. */
#include "daemon.h"

#include <errno.h>

typedef struct {
    const char *wanted; /* NULL to list the names */
    GString *answer;
    bool found;
} Query;

static void collect(void *context, const char *name, const char *value, size_t size)
{
    Query *query = context;
    if (!query->wanted) {
        g_string_append_len(query->answer, name, (gssize)strlen(name) + 1);
    } else if (!query->found && g_str_equal(name, query->wanted)) {
        g_string_append_len(query->answer, value, (gssize)size);
        query->found = true;
    }
}

/* `ls` and `cp -a` ask for attributes unbidden, so a failure goes to the log alone. */
static void reply_silently(fuse_req_t request, fuse_ino_t number, const GError *error)
{
    MfsCaller caller;
    mfs_caller_begin(&caller, request, number);
    caller.is_silent = true;
    mfs_caller_reply_status(&caller, error);
}

static bool ask(MfsRouter *router, fuse_ino_t number, Query *query, GError **error)
{
    g_auto(MfsRoute) route = {0};
    if (!mfs_router_is_in_model(router, number))
        return true;
    if (!mfs_route_find(router, number, &route, error))
        return false;
    MfsSession *session = route.session;
    if (g_strcmp0(query->wanted, MFS_SOURCE_ATTRIBUTE) != 0)
        return mfs_inode_attributes(session, number, query->wanted ? query->wanted : "", collect,
                                    query, error);
    g_autofree char *description = mfs_source_describe(session, number);
    if (description)
        collect(query, MFS_SOURCE_ATTRIBUTE, description, strlen(description));
    return true;
}

static void answer(fuse_req_t request, fuse_ino_t number, const char *wanted, size_t room)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    Query query = {wanted, text, .found = !wanted};
    if (!ask(mfs_mount_of(request)->router, number, &query, &error))
        reply_silently(request, number, error);
    else if (!query.found)
        fuse_reply_err(request, ENODATA);
    else if (room == 0)
        fuse_reply_xattr(request, text->len);
    else if (room < text->len)
        fuse_reply_err(request, ERANGE);
    else
        fuse_reply_buf(request, text->str, text->len);
}

static void on_getxattr(fuse_req_t request, fuse_ino_t number, const char *name, size_t room)
{
    /* After ENODATA for a security label or an ACL, `ls -l` would ask again for every file. */
    if (g_str_has_prefix(name, "user."))
        answer(request, number, name, room);
    else
        fuse_reply_err(request, EOPNOTSUPP);
}

static void on_listxattr(fuse_req_t request, fuse_ino_t number, size_t room)
{
    answer(request, number, NULL, room);
}

void mfs_add_attribute_operations(struct fuse_lowlevel_ops *operations)
{
    operations->getxattr = on_getxattr;
    operations->listxattr = on_listxattr;
}
