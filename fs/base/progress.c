#include "modelfs/base/progress.h"

#include "modelfs/base/scope.h"

#include <errno.h>

static _Thread_local MfsTask *current;

void mfs_task_set_current(MfsTask *task)
{
    current = task;
}

MfsTask *mfs_task_current(void)
{
    return current;
}

void mfs_progress_begin(const char *step, uint64_t total_bytes)
{
    if (!current)
        return;
    MFS_LOCK_SCOPE(&current->lock);
    current->progress = (MfsProgress){step, 0, total_bytes};
    if (current->on_progress)
        current->on_progress(current);
}

bool mfs_progress_advance(uint64_t bytes, GError **error)
{
    if (!current)
        return true;
    MFS_LOCK_SCOPE(&current->lock);
    current->progress.done += bytes;
    if (current->on_progress)
        current->on_progress(current);
    return !current->cancelled || mfs_fail_errno(error, EINTR, "stopped");
}

void mfs_progress_end(void)
{
    mfs_progress_begin(NULL, 0);
}

G_GNUC_PRINTF(2, 0) static void tell(const char *label, const char *format, va_list arguments)
{
    if (!current)
        return;
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    g_autofree char *line = g_strconcat(label, ": ", text, NULL);
    MFS_LOCK_SCOPE(&current->lock);
    if (current->on_message)
        current->on_message(current, line);
}

void mfs_task_warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    tell("warning", format, arguments);
    va_end(arguments);
}

void mfs_task_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    tell("note", format, arguments);
    va_end(arguments);
}
