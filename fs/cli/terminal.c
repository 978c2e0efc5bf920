#include "terminal.h"

#include "modelfs/base/escape.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static MfsTask command_task = {PTHREAD_MUTEX_INITIALIZER};
static MfsProgressBar bar;

G_GNUC_PRINTF(1, 0) static void complain(const char *format, va_list arguments, const char *tail)
{
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    g_autofree char *line = mfs_printable(text);
    fprintf(stderr, "%smodelfs: %s%s\n", bar.is_drawn ? MFS_CLEAR_LINE : "", line, tail);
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

const char *mfs_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void draw_bar(MfsTask *task)
{
    g_autofree char *text = mfs_progress_bar_update(&bar, task->progress);
    if (text)
        fputs(text, stderr);
}

static void print_message(G_GNUC_UNUSED MfsTask *task, const char *line)
{
    static MfsLineFilter filter;
    MfsLineVerdict verdict = mfs_line_filter_add(&filter, line);
    if (verdict == MFS_LINE_SHOWN)
        mfs_complain("%s", line);
    else if (verdict == MFS_LINE_FIRST_HIDDEN)
        mfs_complain("further warnings are left out");
}

void mfs_show_progress(void)
{
    command_task.on_message = print_message;
    if (isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0)
        command_task.on_progress = draw_bar;
    mfs_task_set_current(&command_task);
}

static const int interrupts[] = {SIGINT, SIGTERM, SIGHUP};
static struct sigaction former_actions[G_N_ELEMENTS(interrupts)];
static volatile sig_atomic_t deferred_signal;

static void defer(int number)
{
    deferred_signal = number;
    command_task.cancelled = true;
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
