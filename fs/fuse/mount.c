#include "daemon.h"

#include "flags.h"
#include "modelfs/base/scope.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/sysmacros.h>

/* Enough that many slow reads leave a thread for `ls`. */
enum { MAX_THREADS = 48, MIN_THREADS = 4, MAX_IDLE_THREADS = 8 };
/* Of `ulimit -v`, for a thread's stack and buffers and for what its request may need. */
enum { ADDRESS_SPACE_FOR_THREAD = 32 << 20 };
enum { UNMOUNT_MILLISECONDS = 100 };

#define MOUNTLESS "the other commands, such as modelfs ls, mv and diff, need no mount"

bool mfs_mount_check_device(GError **error)
{
    MFS_AUTO_FD fd = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    if (fd >= 0)
        return true;
    int cause = errno;
    const char *remedy = cause == EACCES ? "mount as root, or have root run: chmod 666 /dev/fuse"
                                         : "run modprobe fuse, or give the container --device "
                                           "/dev/fuse --cap-add SYS_ADMIN";
    g_set_error(error, MFS_SYSTEM_ERROR, cause, "cannot open /dev/fuse: %s; %s (" MOUNTLESS ")",
                g_strerror(cause), remedy);
    return false;
}

bool mfs_connection_want(struct fuse_conn_info *connection, uint64_t capability, bool wanted)
{
#if FUSE_VERSION >= FUSE_MAKE_VERSION(3, 17)
    if (wanted)
        return fuse_set_feature_flag(connection, capability);
    fuse_unset_feature_flag(connection, capability);
    return false;
#else
    connection->want &= ~capability;
    connection->want |= wanted ? connection->capable & capability : 0;
    return connection->want & capability;
#endif
}

static void initialise(void *userdata, struct fuse_conn_info *connection)
{
    MfsMount *mount = userdata;
    connection->max_write = MFS_MAX_TRANSFER; /* libfuse makes it the largest read too */
    connection->max_read = mount->max_read;
    mfs_connection_want(connection, FUSE_CAP_SPLICE_WRITE, true);
    mfs_connection_want(connection, FUSE_CAP_SPLICE_READ, false);
    mfs_connection_want(connection, FUSE_CAP_READDIRPLUS_AUTO, false);
    mfs_connection_want(connection, FUSE_CAP_AUTO_INVAL_DATA, false);
    mfs_connection_want(connection, FUSE_CAP_ATOMIC_O_TRUNC, true);
    mfs_direct_map_negotiate(mount, connection);
    if (mount->options.ready)
        mount->options.ready(mount->options.context);
}

/* libfuse explains a failure only through its log, which takes no context. */
static char last_complaint[256];

G_GNUC_PRINTF(2, 0)
static void keep_complaint(enum fuse_log_level level, const char *format, va_list arguments)
{
    if (level <= FUSE_LOG_ERR)
        g_vsnprintf(last_complaint, sizeof last_complaint, format, arguments);
}

static bool fail_with_complaint(MfsErrorCode code, const char *what, GError **error)
{
    g_strchomp(last_complaint);
    return mfs_fail(error, code, "%s%s%s", what, *last_complaint ? ": " : "", last_complaint);
}

static char *option_text(MfsMount *mount)
{
    char *text = NULL;
    for (guint i = 0; i < mount->options.passed->len; i++) {
        const char *option = mount->options.passed->pdata[i];
        fuse_opt_add_opt_escaped(&text, option);
        if (g_str_has_prefix(option, "max_read="))
            mount->max_read = (unsigned)strtoul(option + strlen("max_read="), NULL, 10);
    }
    g_autofree char *source = g_strconcat("fsname=", mount->options.source, NULL);
    if (!text || !strstr(text, "fsname="))
        fuse_opt_add_opt_escaped(&text, source);
    fuse_opt_add_opt(&text, "subtype=modelfs,default_permissions");
    if (mfs_router_mode(mount->router) == MFS_MODE_READ_ONLY)
        fuse_opt_add_opt(&text, "ro");
    return text;
}

static bool start(MfsMount *mount, GError **error)
{
    struct fuse_lowlevel_ops operations = {.init = initialise};
    mfs_add_name_operations(&operations);
    mfs_add_folder_operations(&operations);
    mfs_add_file_operations(&operations);
    mfs_add_attribute_operations(&operations);
    mfs_add_commit_operations(&operations);

    g_autofree char *options = option_text(mount);
    char *words[] = {"modelfs", "-o", options, NULL};
    struct fuse_args arguments = FUSE_ARGS_INIT(3, words);
    mount->fuse = fuse_session_new(&arguments, &operations, sizeof operations, mount);
    fuse_opt_free_args(&arguments);
    if (!mount->fuse)
        return fail_with_complaint(MFS_ERROR_USAGE, "bad mount options", error);
    mount->mounted = fuse_set_signal_handlers(mount->fuse) == 0 &&
                     fuse_session_mount(mount->fuse, mount->options.mount_point) == 0;
    return mount->mounted || fail_with_complaint(MFS_ERROR_REFUSED, "cannot mount", error);
}

/* libfuse and fusermount3 do not know this flag. */
static bool apply_nosymfollow(const MfsMount *mount, GError **error)
{
    GPtrArray *given = (GPtrArray *)mount->options.given;
    unsigned long read_only = mfs_router_mode(mount->router) == MFS_MODE_READ_ONLY ? MS_RDONLY : 0;
    return !g_ptr_array_find_with_equal_func(given, "nosymfollow", g_str_equal, NULL) ||
           mfs_flags_apply(mount->options.mount_point, given, MS_BIND | read_only, error) ||
           mfs_fail_within(error, "-o nosymfollow needs root: ");
}

/* statx() with an empty mask sends no FUSE request, which would deadlock: we are not serving yet.
 */
static void find_device(MfsMount *mount)
{
    struct statx state;
    if (statx(AT_FDCWD, mount->options.mount_point, AT_STATX_DONT_SYNC, 0, &state) == 0)
        mount->device = makedev(state.stx_dev_major, state.stx_dev_minor);
    mfs_router_set_device(mount->router, mount->device);
}

MfsMount *mfs_mount_new(MfsRouter *router, const MfsMountOptions *options, GError **error)
{
    g_autoptr(MfsMount) mount = g_new(MfsMount, 1);
    *mount = (MfsMount){
        .router = router,
        .options = *options,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .files = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)mfs_open_file_free, NULL),
        .folders = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)mfs_open_folder_free, NULL),
    };
    fuse_set_log_func(keep_complaint);
    bool started = start(mount, error);
    fuse_set_log_func(NULL);
    if (!started || !apply_nosymfollow(mount, error))
        return NULL;
    signal(SIGTTOU, SIG_IGN); /* or writing to a caller's terminal could stop a background job */
    find_device(mount);
    mfs_direct_map_prepare(mount);
    return g_steal_pointer(&mount);
}

bool mfs_mount_serve(MfsMount *mount)
{
#if FUSE_USE_VERSION >= FUSE_MAKE_VERSION(3, 12)
    struct fuse_loop_config *config = fuse_loop_cfg_create();
    struct rlimit space = {RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &space);
    rlim_t threads = space.rlim_cur / ADDRESS_SPACE_FOR_THREAD;
    fuse_loop_cfg_set_max_threads(config, (unsigned)CLAMP(threads, MIN_THREADS, MAX_THREADS));
    fuse_loop_cfg_set_idle_threads(config, MAX_IDLE_THREADS);
    int result = fuse_session_loop_mt(mount->fuse, config);
    fuse_loop_cfg_destroy(config);
#else
    int result = fuse_session_loop_mt(
        mount->fuse, &(struct fuse_loop_config){.max_idle_threads = MAX_IDLE_THREADS});
#endif
    /*
     * Only a connection that the kernel has ended reports an error to poll(). A read can learn of
     * the end a moment sooner, and to take that for a signal would drop the held edits.
     */
    struct pollfd connection = {.fd = fuse_session_fd(mount->fuse)};
    return result <= 0 && poll(&connection, 1, UNMOUNT_MILLISECONDS) == 1 &&
           (connection.revents & POLLERR);
}

void mfs_mount_free(MfsMount *mount)
{
    if (!mount)
        return;
    if (mount->mounted)
        fuse_session_unmount(mount->fuse);
    if (mount->fuse) {
        fuse_remove_signal_handlers(mount->fuse);
        fuse_session_destroy(mount->fuse);
    }
    g_hash_table_unref(mount->folders);
    g_hash_table_unref(mount->files);
    g_free(mount);
}
