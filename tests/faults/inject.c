/*
 * usage: inject FOLDER TRACE FAULT N COMMAND...
 *
 * Runs COMMAND, and gives FAULT to the Nth system call that it or any child makes on a file in
 * FOLDER. Calls are counted, and appended to TRACE, only while that file exists. This uses
 * seccomp's notifications: unlike ptrace they leave LeakSanitizer working, and unlike LD_PRELOAD
 * they see the calls that libc makes for itself.
 */
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    unsigned number;
    const char *name;
    const char
        *arguments; /* d: a descriptor, p: a path (from the `d` before it), o: open's flags */
} Call;

#define CALL(name, arguments)                                                                      \
    {                                                                                              \
        SYS_##name, #name, arguments                                                               \
    }

/* close() is left out: it frees the descriptor even when it fails, which we could not imitate. */
static const Call calls[] = {
    CALL(openat, "dpo"),     CALL(newfstatat, "dp"), CALL(statx, "dp"),
    CALL(fstat, "d"),        CALL(fstatfs, "d"),     CALL(faccessat, "dp"),
    CALL(faccessat2, "dp"),  CALL(readlinkat, "dp"), CALL(getdents64, "d"),
    CALL(read, "d"),         CALL(pread64, "d"),     CALL(preadv, "d"),
    CALL(lseek, "d"),        CALL(fcntl, "d"),       CALL(flock, "d"),
    CALL(write, "d"),        CALL(pwrite64, "d"),    CALL(pwritev, "d"),
    CALL(ftruncate, "d"),    CALL(fallocate, "d"),   CALL(copy_file_range, "d-d"),
    CALL(fsync, "d"),        CALL(fdatasync, "d"),   CALL(sync_file_range, "d"),
    CALL(fchmod, "d"),       CALL(fchown, "d"),      CALL(utimensat, "dp"),
    CALL(flistxattr, "d"),   CALL(fgetxattr, "d"),   CALL(fsetxattr, "d"),
    CALL(fremovexattr, "d"), CALL(renameat, "dpdp"), CALL(renameat2, "dpdp"),
    CALL(unlinkat, "dp"),    CALL(mkdirat, "dp"),    CALL(symlinkat, "-dp"),
#ifdef SYS_rename /* which newer architectures lack */
    CALL(rename, "pp"),      CALL(unlink, "p"),      CALL(mkdir, "p"),
    CALL(rmdir, "p"),        CALL(access, "p"),      CALL(readlink, "p"),
    CALL(symlink, "-p"),
#endif
};

typedef struct {
    const char *name;
    int errnum;
    bool lasts;    /* for all later calls too */
    int to_caller; /* signals */
    int to_command;
} Fault;

static const Fault faults[] = {
    {"none"},
    {"EIO", EIO},
    {"ENOSPC", ENOSPC},
    {"dead-disk", EIO, .lasts = true},
    {"kill", EINTR, .to_caller = SIGKILL, .to_command = SIGKILL},
    {"kill-worker", EINTR, .to_caller = SIGKILL},
    {"ctrl-c", .to_command = SIGINT},
};

static const char *folder;
static const char *trace;
static const Fault *fault;
static long countdown;
static GAsyncQueue *listeners;
static _Atomic pid_t command;

static int listen_to_this_thread(void)
{
    enum { COUNT = G_N_ELEMENTS(calls), WAIT_KILLABLE_RECV = 1 << 5 };
    struct sock_filter filter[COUNT + 3] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        [COUNT + 1] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
    };
    for (size_t i = 0; i < COUNT; i++)
        filter[i + 1] =
            (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls[i].number, COUNT - i, 0);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    /* The second flag, from Linux 5.19, keeps Ctrl-C from breaking off a call on a disk. */
    long listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                            SECCOMP_FILTER_FLAG_NEW_LISTENER | WAIT_KILLABLE_RECV,
                            &(struct sock_fprog){G_N_ELEMENTS(filter), filter});
    g_assert_no_errno(listener);
    /* From Linux 6.6, this saves two trips through the scheduler on each call. */
    ioctl((int)listener, SECCOMP_IOW(4, __u64), 1);
    return (int)listener;
}

/* Waits for orphans too, and ends with the command's status as a shell would give it. */
static void *run_command(void *pointer)
{
    char **argv = pointer;
    g_async_queue_push(listeners, GINT_TO_POINTER(listen_to_this_thread()));
    pid_t pid;
    g_assert_cmpint(posix_spawn(&pid, argv[0], NULL, NULL, argv, environ), ==, 0);
    command = pid;
    int result = 0;
    for (int status; (pid = wait(&status)) > 0;)
        if (pid == command)
            result = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    _exit(result);
}

static char *path_of_descriptor(unsigned thread, int fd)
{
    char link[64];
    g_snprintf(link, sizeof link, fd == AT_FDCWD ? "/proc/%u/cwd" : "/proc/%u/fd/%d", thread, fd);
    char *path = g_file_read_link(link, NULL);
    return path ? path : g_strdup("");
}

static char *path_of_argument(const struct seccomp_notif *request, const char *kinds, size_t index)
{
    const __u64 *arguments = request->data.args;
    if (kinds[index] == 'd')
        return path_of_descriptor(request->pid, (int)arguments[index]);
    char text[PATH_MAX] = "";
    g_snprintf(text, sizeof text, "/proc/%u/mem", request->pid);
    int memory = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t size = pread(memory, text, sizeof text - 1, (off_t)arguments[index]);
    text[MAX(size, 0)] = '\0';
    close(memory);
    bool has_base = index > 0 && kinds[index - 1] == 'd';
    g_autofree char *base =
        path_of_descriptor(request->pid, has_base ? (int)arguments[index - 1] : AT_FDCWD);
    return g_canonicalize_filename(text, base[0] == '/' ? base : "/");
}

/* The call's name and its paths within the folder, with tabs between; NULL if it has none. */
static char *describe(const struct seccomp_notif *request)
{
    const Call *call = calls;
    while (call->number != (unsigned)request->data.nr)
        call++;
    const char *kinds = call->arguments;
    bool creates = g_str_has_suffix(kinds, "o") && (request->data.args[2] & O_CREAT);
    GString *line = g_string_new(creates ? "create" : call->name);
    size_t bare_length = line->len;
    for (size_t i = 0; kinds[i]; i++) {
        if (kinds[i] != 'p' && (kinds[i] != 'd' || kinds[i + 1] == 'p'))
            continue;
        g_autofree char *path = path_of_argument(request, kinds, i);
        const char *rest = g_str_has_prefix(path, folder) ? path + strlen(folder) : NULL;
        if (rest && (*rest == '/' || *rest == '\0'))
            g_string_append_printf(line, "\t%s", *rest ? rest + 1 : ".");
    }
    return g_string_free(line, line->len == bare_length);
}

static bool is_command(unsigned thread)
{
    g_autofree char *task = g_strdup_printf("/proc/%d/task/%u", command, thread);
    return access(task, F_OK) == 0;
}

/* Gives the errno with which the call is to fail, or 0. */
static int decide(const struct seccomp_notif *request)
{
    g_autofree char *call = describe(request);
    int fd = call ? open(trace, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
    if (fd < 0)
        return 0;
    while (!command)
        g_thread_yield();
    /* Locks and leases are the kernel's, and outlive the disk. */
    bool strikes =
        --countdown == 0 || (countdown < 0 && fault->lasts && request->data.nr != SYS_fcntl);
    dprintf(fd, "%s\t%s\t%s\n", strikes ? fault->name : "none",
            is_command(request->pid) ? "command" : "worker", call);
    close(fd);
    if (strikes && fault->to_command)
        kill(command, fault->to_command);
    if (strikes && fault->to_caller)
        kill((pid_t)request->pid, fault->to_caller);
    return strikes ? fault->errnum : 0;
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc > 5 && i < G_N_ELEMENTS(faults); i++)
        if (g_str_equal(argv[3], faults[i].name))
            fault = &faults[i];
    g_assert_nonnull(fault);
    folder = argv[1];
    trace = argv[2];
    countdown = strtol(argv[4], NULL, 10);
    signal(SIGINT, SIG_DFL); /* a shell ignores it for a job in the background */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    listeners = g_async_queue_new();
    g_thread_unref(g_thread_new("command", run_command, argv + 5));
    int listener = GPOINTER_TO_INT(g_async_queue_pop(listeners));
    for (;;) {
        struct seccomp_notif request = {0};
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &request) != 0)
            continue;
        int errnum = decide(&request);
        struct seccomp_notif_resp response = {
            .id = request.id,
            .error = -errnum,
            .flags = errnum ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE,
        };
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
    }
}
