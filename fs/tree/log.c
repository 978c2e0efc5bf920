#include "modelfs/tree/log.h"

#include "modelfs/base/escape.h"
#include "modelfs/base/scope.h"

#include <string.h>

enum { MAX_BYTES = 4 << 20 };

struct MfsLog {
    MfsLog *parent;
    char *label;
    pthread_mutex_t lock; /* guards `text` */
    GString *text;
};

MfsLog *mfs_log_new(MfsLog *parent, const char *label)
{
    MfsLog *log = g_atomic_rc_box_new(MfsLog);
    *log = (MfsLog){parent, g_strdup(label), PTHREAD_MUTEX_INITIALIZER, g_string_new(NULL)};
    return log;
}

MfsLog *mfs_log_ref(MfsLog *log)
{
    return g_atomic_rc_box_acquire(log);
}

static void clear_log(void *pointer)
{
    MfsLog *log = pointer;
    g_string_free(log->text, TRUE);
    g_free(log->label);
}

void mfs_log_unref(MfsLog *log)
{
    g_atomic_rc_box_release_full(log, clear_log);
}

static void append_line(MfsLog *log, const char *line)
{
    g_autofree char *safe = mfs_printable(line);
    MFS_LOCK_SCOPE(&log->lock);
    GString *text = log->text;
    if (text->len > MAX_BYTES)
        g_string_erase(text, 0, strchr(text->str + text->len / 2, '\n') + 1 - text->str);
    g_string_append_printf(text, "%s\n", safe);
}

void mfs_log_add(MfsLog *log, const char *line)
{
    append_line(log, line);
    g_autofree char *labelled = log->parent ? g_strconcat(log->label, ": ", line, NULL) : NULL;
    if (labelled)
        append_line(log->parent, labelled);
}

char *mfs_log_add_failure(MfsLog *log, const GError *error)
{
    const char *label = mfs_error_to_errno(error) == EPERM ? "refused: " : "failed: ";
    char *line = g_strconcat(label, error->message, NULL);
    mfs_log_add(log, line);
    return line;
}

size_t mfs_log_size(MfsLog *log)
{
    MFS_LOCK_SCOPE(&log->lock);
    return log->text->len;
}

void mfs_log_read(MfsLog *log, size_t offset, size_t size, GString *out)
{
    MFS_LOCK_SCOPE(&log->lock);
    offset = MIN(offset, log->text->len);
    g_string_append_len(out, log->text->str + offset, (gssize)MIN(size, log->text->len - offset));
}
