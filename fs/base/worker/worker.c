/* The parent's side of a worker. */
#include "frame.h"

#include "modelfs/base/progress.h"
#include "modelfs/base/scope.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A worker limits its own processor time. This is for one that is stuck without using any. */
#define SILENCE_SECONDS 120

struct MfsWorker {
    const char *program;
    const char *build_folder;
    const char *label;
    pthread_mutex_t lock;
    pid_t pid; /* 0 unless it runs */
    int socket;
};

G_DEFINE_QUARK(mfs_worker_death, mfs_worker_death)

MfsWorker *mfs_worker_new(const char *program, const char *build_folder, const char *label)
{
    MfsWorker *worker = g_new(MfsWorker, 1);
    *worker = (MfsWorker){.program = program, .build_folder = build_folder, .label = label};
    pthread_mutex_init(&worker->lock, NULL);
    return worker;
}

/* Gives the wait status, which tells the cause if the worker was already dying. */
static int stop(MfsWorker *worker)
{
    int status = 0;
    kill(worker->pid, SIGKILL);
    while (waitpid(worker->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    close(worker->socket);
    worker->pid = 0;
    return status;
}

void mfs_worker_free(MfsWorker *worker)
{
    if (worker->pid)
        stop(worker);
    pthread_mutex_destroy(&worker->lock);
    g_free(worker);
}

static char *find_program(const MfsWorker *worker)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    if (self && g_str_has_prefix(self, MFS_BUILD_ROOT "/"))
        return g_build_filename(worker->build_folder, worker->program, NULL);

    g_autofree char *folder = self ? g_path_get_dirname(self) : NULL;
    const char *const places[] = {".", MFS_HELPERS_FROM_BINDIR};
    for (size_t i = 0; folder && i < G_N_ELEMENTS(places); i++) {
        g_autofree char *path = g_build_filename(folder, places[i], worker->program, NULL);
        if (access(path, X_OK) == 0)
            return g_steal_pointer(&path);
    }
    return g_build_filename(MFS_HELPERS, worker->program, NULL);
}

/*
 * Gives an errno. The worker holds no terminal or pipe of ours, so nobody waits for it, and it is
 * in a group of its own, so that Ctrl-C is ours to handle.
 */
static int spawn(pid_t *pid, char *path, int socket)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, MFS_WORKER_SOCKET);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);

    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);

    char *argv[] = {path, MODELFS_VERSION, NULL};
    int errnum = posix_spawn(pid, path, &actions, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return errnum;
}

static bool start(MfsWorker *worker, GError **error)
{
    g_autofree char *path = find_program(worker);
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
        return mfs_fail_errno(error, errno, "cannot start %s", path);
    pid_t pid;
    int errnum = spawn(&pid, path, sockets[1]);
    close(sockets[1]);
    if (errnum) {
        close(sockets[0]);
        return mfs_fail_errno(error, errnum, "cannot start %s", path);
    }
    struct timeval patience = {.tv_sec = SILENCE_SECONDS};
    setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(sockets[0], SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    worker->pid = pid;
    worker->socket = sockets[0];
    return true;
}

/* A worker that died while idle fails no call. */
static bool make_ready(MfsWorker *worker, GError **error)
{
    if (worker->pid && poll(&(struct pollfd){worker->socket, POLLIN, 0}, 1, 0) > 0)
        stop(worker);
    return worker->pid || start(worker, error);
}

static char *describe_death(int status)
{
    if (!WIFSIGNALED(status))
        return g_strdup_printf("quit with status %d", WEXITSTATUS(status));
    if (WTERMSIG(status) == SIGPROF)
        return g_strdup("ran past its time limit");
    if (WTERMSIG(status) == SIGKILL)
        return g_strdup("stopped answering");
    return g_strdup_printf("crashed (%s)", g_strsignal(WTERMSIG(status)));
}

static bool fail_as_dead(MfsWorker *worker, GError **error)
{
    int status = stop(worker);
    g_autofree char *how = describe_death(status);
    g_set_error(error, MFS_WORKER_DEATH, WIFSIGNALED(status) ? WTERMSIG(status) : 0, "%s %s",
                worker->label, how);
    return false;
}

static bool take_failure(MfsCursor *body, GError **error)
{
    bool is_errno = mfs_cursor_varint(body);
    int code = (int)mfs_message_choice(body, is_errno ? 4096 : MFS_ERROR_USAGE);
    g_set_error_literal(error, is_errno ? MFS_SYSTEM_ERROR : MFS_ERROR, code ? code : is_errno,
                        mfs_message_text(body));
    return false;
}

static bool take_records(const MfsWorker *worker, const MfsWorkerCall *call, MfsCursor *body,
                         GError **error)
{
    while (call->read && body->left && !body->failed)
        if (!call->read(call->context, body, error))
            return false;
    if (!body->left && !body->failed)
        return true;
    g_set_error(error, MFS_WORKER_DEATH, 0, "%s gave an answer that makes no sense", worker->label);
    return false;
}

static bool take_progress(MfsCursor *body, GError **error)
{
    uint64_t bytes = mfs_cursor_varint(body);
    return !bytes || mfs_progress_advance(bytes, error);
}

static bool send_request(MfsWorker *worker, const MfsWorkerCall *call, GError **error)
{
    MfsBorrowedFd borrowed[MFS_WORKER_MAX_FILES];
    int fds[MFS_WORKER_MAX_FILES];
    size_t count = 0;
    bool sent = true;
    for (; sent && count < MFS_WORKER_MAX_FILES && call->files[count]; count++) {
        borrowed[count] = mfs_file_borrow_fd(call->files[count], error);
        fds[count] = borrowed[count].fd;
        sent = fds[count] >= 0;
    }
    if (sent && !mfs_frame_send(worker->socket, MFS_FRAME_REQUEST, call->message, fds, count))
        sent = fail_as_dead(worker, error);
    while (count > 0)
        mfs_file_return_fd(&borrowed[--count]);
    return sent;
}

static bool converse(MfsWorker *worker, const MfsWorkerCall *call, GError **error)
{
    if (!send_request(worker, call, error))
        return false;

    g_autoptr(GByteArray) frame = g_byte_array_new();
    for (MfsFrameType type; mfs_frame_receive(worker->socket, &type, frame, NULL);) {
        MfsCursor body = mfs_cursor(frame->data, frame->len);
        if (type == MFS_FRAME_DONE)
            return true;
        if (type == MFS_FRAME_FAILED)
            return take_failure(&body, error);
        if (!(type == MFS_FRAME_PROGRESS ? take_progress(&body, error)
                                         : take_records(worker, call, &body, error))) {
            stop(worker); /* the rest of its reply is not wanted */
            return false;
        }
    }
    return fail_as_dead(worker, error);
}

bool mfs_worker_call(MfsWorker *worker, const MfsWorkerCall *call, GError **error)
{
    MFS_LOCK_SCOPE(&worker->lock);
    return make_ready(worker, error) && converse(worker, call, error);
}
