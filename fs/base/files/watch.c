#include "watch.h"

#include "modelfs/base/scope.h"

#include <glib.h>
#include <sys/inotify.h>

/* The kernel gives one number for each inode, however often we have the file open. */
struct MfsWatch {
    int number;
    unsigned references;
    MfsWatchCounts counts;
};

static struct {
    pthread_mutex_t lock; /* guards every MfsWatch too */
    int fd;
    GHashTable *by_number;
    uint64_t overflows;
} watches = {PTHREAD_MUTEX_INITIALIZER, -1};

void mfs_watches_enable(void)
{
    MFS_LOCK_SCOPE(&watches.lock);
    if (watches.by_number)
        return;
    watches.by_number = g_hash_table_new_full(g_int_hash, g_int_equal, NULL, g_free);
    watches.fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
}

MfsWatch *mfs_watch_new(int fd)
{
    MFS_LOCK_SCOPE(&watches.lock);
    if (watches.fd < 0)
        return NULL;
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    int number = inotify_add_watch(watches.fd, path, IN_MODIFY | IN_ATTRIB);
    if (number < 0)
        return NULL;
    MfsWatch *watch = g_hash_table_lookup(watches.by_number, &number);
    if (!watch) {
        watch = g_new0(MfsWatch, 1);
        watch->number = number;
        g_hash_table_insert(watches.by_number, &watch->number, watch);
    }
    watch->references++;
    return watch;
}

void mfs_watch_free(MfsWatch *watch)
{
    MFS_LOCK_SCOPE(&watches.lock);
    if (!watch || --watch->references > 0)
        return;
    inotify_rm_watch(watches.fd, watch->number);
    g_hash_table_remove(watches.by_number, &watch->number);
}

static void count_event(const struct inotify_event *event)
{
    MfsWatch *watch = g_hash_table_lookup(watches.by_number, &event->wd);
    if (event->mask & IN_Q_OVERFLOW)
        watches.overflows++;
    else if (watch && (event->mask & IN_ATTRIB))
        watch->counts.attribute_changes++;
    /* After IN_IGNORED the file is gone, and another may have its inode number. */
    if (watch && (event->mask & (IN_MODIFY | IN_IGNORED)))
        watch->counts.writes++;
}

MfsWatchCounts mfs_watch_count(MfsWatch *watch)
{
    if (!watch)
        return (MfsWatchCounts){0};
    MFS_LOCK_SCOPE(&watches.lock);
    /* An event has no name, and so this size, unless a directory is watched. */
    for (struct inotify_event event; read(watches.fd, &event, sizeof event) == sizeof event;)
        count_event(&event);
    watch->counts.overflows = watches.overflows;
    return watch->counts;
}
