#include "daemon.h"

#include "modelfs/base/escape.h"
#include "modelfs/base/scope.h"
#include "process.h"

/* A shell or a Python prompt lives long, so after a pause its next request is a new command. */
enum { PAUSE_MICROSECONDS = 2 * G_USEC_PER_SEC };

static bool find_terminal(MfsCaller *caller)
{
    if (!caller->has_looked && !caller->mount->options.quiet)
        caller->terminal = mfs_process_open_terminal(mfs_process_of(caller->request));
    caller->has_looked = true;
    return caller->terminal >= 0;
}

/* What a stopped or full terminal does not take is dropped: the log has it. */
static void show(MfsCaller *caller, const char *text)
{
    if (find_terminal(caller) && write(caller->terminal, text, strlen(text)) < 0)
        mfs_close_fd(&caller->terminal);
}

/* Needs the mount's lock. The caller's own conversation, or else the one that has rested longest.
 */
static MfsConversation *find_conversation(const MfsCaller *caller)
{
    MfsConversation *all = caller->mount->conversations;
    MfsConversation *oldest = all;
    for (size_t i = 0; i < G_N_ELEMENTS(caller->mount->conversations); i++) {
        if (all[i].process == caller->process)
            return &all[i];
        if (all[i].time < oldest->time)
            oldest = &all[i];
    }
    return oldest;
}

static bool is_going_on(const MfsConversation *conversation, const MfsCaller *caller)
{
    return conversation->process == caller->process &&
           caller->start_time - conversation->time <= PAUSE_MICROSECONDS;
}

static MfsLineVerdict filter_line(const MfsCaller *caller, const char *line)
{
    MFS_LOCK_SCOPE(&caller->mount->lock);
    MfsConversation *conversation = find_conversation(caller);
    if (!is_going_on(conversation, caller))
        *conversation = (MfsConversation){caller->process, caller->start_time};
    return mfs_line_filter_add(&conversation->filter, line);
}

/* A `cp -r` that writes large files between its refusals is still one command. */
static void prolong_conversation(const MfsCaller *caller)
{
    MFS_LOCK_SCOPE(&caller->mount->lock);
    MfsConversation *conversation = find_conversation(caller);
    if (is_going_on(conversation, caller))
        conversation->time = g_get_monotonic_time();
}

static void show_line(MfsCaller *caller, const char *line, MfsLineVerdict verdict)
{
    if (verdict != MFS_LINE_SHOWN && verdict != MFS_LINE_FIRST_HIDDEN)
        return;
    g_autofree char *more =
        g_strdup_printf("the rest is in %s/.modelfs/log", caller->mount->options.mount_point);
    g_autofree char *safe = mfs_printable(verdict == MFS_LINE_SHOWN ? line : more);
    g_autofree char *text =
        g_strconcat(caller->drew_bar ? MFS_CLEAR_LINE : "", "modelfs: ", safe, "\n", NULL);
    show(caller, text);
}

void mfs_caller_hint(MfsCaller *caller, const char *line)
{
    show_line(caller, line, filter_line(caller, line));
}

bool mfs_caller_is_probe(const char *filename)
{
    static const char *const patterns[] = {
        ".*.sw?",      ".*.swpx",  "4913", /* Vim and nano */
        "*~",          ".#*",      "#*#",  /* backups, and Emacs */
        ".*.kate-swp", ".~lock.*", ".DS_Store", "._*", ".Trash-*",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++)
        if (g_pattern_match_simple(patterns[i], filename))
            return true;
    return false;
}

static void on_message(MfsTask *task, const char *line)
{
    MfsCaller *caller = (MfsCaller *)task;
    MfsLineVerdict verdict = filter_line(caller, line);
    if (verdict != MFS_LINE_REPEATED)
        mfs_log_add(caller->log, line);
    show_line(caller, line, verdict);
}

static void on_progress(MfsTask *task)
{
    MfsCaller *caller = (MfsCaller *)task;
    /* The kernel passes on every signal, but Ctrl-Z or a timer must not make a rename fail. */
    if (fuse_req_interrupted(caller->request) && mfs_process_is_asked_to_end(caller->process))
        task->cancelled = true;
    if (caller->is_silent) {
        caller->mount->bytes_done = task->progress.done;
        caller->mount->bytes_total = task->progress.total;
        return;
    }
    g_autofree char *text = mfs_progress_bar_update(&caller->bar, task->progress);
    if (!text || !find_terminal(caller))
        return;
    if (!caller->drew_bar && !caller->wants_no_bar)
        caller->wants_no_bar = mfs_process_has_dumb_terminal(caller->process);
    caller->drew_bar = !caller->wants_no_bar;
    if (caller->drew_bar)
        show(caller, text);
}

void mfs_caller_begin(MfsCaller *caller, fuse_req_t request, fuse_ino_t number)
{
    MfsMount *mount = mfs_mount_of(request);
    *caller = (MfsCaller){
        .task = {PTHREAD_MUTEX_INITIALIZER, on_progress, on_message},
        .request = request,
        .mount = mount,
        .log = mfs_router_log(mount->router, number),
        .process = fuse_req_ctx(request)->pid,
        .start_time = g_get_monotonic_time(),
        .terminal = -1,
    };
    mfs_task_set_current(&caller->task);
}

int mfs_caller_end(MfsCaller *caller, const GError *error)
{
    g_autofree char *line = error ? mfs_log_add_failure(caller->log, error) : NULL;
    if (line && !caller->is_silent)
        mfs_caller_hint(caller, line);
    prolong_conversation(caller);
    mfs_task_set_current(NULL);
    mfs_close_fd(&caller->terminal);
    return error ? mfs_error_to_errno(error) : 0;
}

void mfs_caller_reply_status(MfsCaller *caller, const GError *error)
{
    fuse_reply_err(caller->request, mfs_caller_end(caller, error));
}

void mfs_reply_status(fuse_req_t request, fuse_ino_t number, const GError *error)
{
    MfsCaller caller;
    mfs_caller_begin(&caller, request, number);
    mfs_caller_reply_status(&caller, error);
}

void mfs_reply_look_failed(fuse_req_t request, fuse_ino_t number, const GError *error)
{
    /* After ESTALE, the kernel looks the whole path up again by itself. */
    int errnum = mfs_error_to_errno(error);
    if (errnum == ENOENT || errnum == ENOTDIR || errnum == ESTALE)
        fuse_reply_err(request, errnum);
    else
        mfs_reply_status(request, number, error);
}
