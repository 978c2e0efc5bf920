#include "terminal.h"

#include "modelfs/base/escape.h"
#include "modelfs/base/progress.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { BAR_WIDTH = 30, REDRAW_MICROSECONDS = 100 * 1000 };

#define CLEAR_LINE "\r\033[K"

static _Atomic bool bar_is_drawn;

G_GNUC_PRINTF(1, 0) static void complain(const char *format, va_list arguments, const char *tail)
{
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    g_autofree char *line = mfs_printable(text);
    fprintf(stderr, "%smodelfs: %s%s\n", bar_is_drawn ? CLEAR_LINE : "", line, tail);
}

void mfs_complain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments, "");
    va_end(arguments);
}

MfsExit mfs_complain_of_usage(const char *command, const char *format, ...)
{
    g_autofree char *tail =
        g_strdup_printf(" (see modelfs %s%s--help)", command ? command : "", command ? " " : "");
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments, tail);
    va_end(arguments);
    return MFS_EXIT_TROUBLE;
}

MfsExit mfs_complain_of(const GError *error, MfsExit status)
{
    mfs_complain("%s", error->message);
    return status;
}

char *mfs_human_size(uint64_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    if (bytes < 1024)
        return g_strdup_printf("%" PRIu64 " B", bytes);
    double amount = (double)bytes / 1024;
    size_t unit = 0;
    for (; amount >= 1023.95; unit++)
        amount /= 1024;
    return g_strdup_printf("%.1f %s", amount, units[unit]);
}

const char *mfs_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void draw_bar(const char *task, uint64_t done, uint64_t total)
{
    static const char *current_task;
    static int64_t next_draw;
    int64_t now = g_get_monotonic_time();
    if (task != current_task) {
        if (bar_is_drawn)
            fputs(CLEAR_LINE, stderr);
        bar_is_drawn = false;
        current_task = task;
        next_draw = now + G_USEC_PER_SEC;
    }
    if (!task || now < next_draw)
        return;
    next_draw = now + REDRAW_MICROSECONDS;
    double share = total > 0 ? MIN((double)done / (double)total, 1) : 0;
    g_autofree char *filled = g_strnfill((size_t)(share * BAR_WIDTH), '#');
    g_autofree char *size = mfs_human_size(done);
    fprintf(stderr, CLEAR_LINE "%s [%-*s] %3d%% %s", task, BAR_WIDTH, filled, (int)(share * 100),
            size);
    bar_is_drawn = true;
}

void mfs_show_progress(void)
{
    if (isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0)
        mfs_progress_listen(draw_bar);
}

static const int interrupts[] = {SIGINT, SIGTERM, SIGHUP};
static struct sigaction former_actions[G_N_ELEMENTS(interrupts)];
static volatile sig_atomic_t deferred_signal;

static void defer(int number)
{
    deferred_signal = number;
    mfs_progress_cancel();
}

void mfs_interrupts_defer(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(interrupts); i++) {
        sigaction(interrupts[i], NULL, &former_actions[i]);
        if (former_actions[i].sa_handler != SIG_IGN) /* as under nohup */
            sigaction(interrupts[i], &(struct sigaction){.sa_handler = defer}, NULL);
    }
}

void mfs_interrupts_resume(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(interrupts); i++)
        sigaction(interrupts[i], &former_actions[i], NULL);
    fflush(stdout);
    if (deferred_signal)
        raise(deferred_signal);
}
