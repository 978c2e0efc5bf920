#include "modelfs/base/worker.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static char *folder;
static MfsWorker *worker;

static void start(void)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    folder = g_path_get_dirname(self);
    worker = mfs_worker_new("unruly_worker", folder, "the library");
}

static void finish(void)
{
    mfs_worker_free(worker);
    g_free(folder);
}

TestSuite(worker, .init = start, .fini = finish);

static bool take_number(void *number, MfsCursor *reply, GError **error G_GNUC_UNUSED)
{
    *(uint64_t *)number = mfs_cursor_varint(reply);
    return true;
}

static uint64_t ask(const char *order, MfsFile *file, GError **error)
{
    g_autoptr(GByteArray) request = g_byte_array_new();
    mfs_message_add_text(request, order);
    uint64_t number = 0;
    mfs_worker_call(worker, &(MfsWorkerCall){request, {file}, take_number, &number}, error);
    return number;
}

static pid_t worker_pid(void)
{
    pid_t pid = (pid_t)ask("pid", NULL, NULL);
    cr_assert_gt(pid, 0);
    return pid;
}

static void assert_dies_and_returns(const char *order, const char *message)
{
    pid_t first = worker_pid();
    g_autoptr(GError) error = NULL;
    ask(order, NULL, &error);
    cr_assert_eq(error->domain, MFS_WORKER_DEATH);
    cr_assert_eq(mfs_error_to_errno(error), EIO);
    cr_assert_str_eq(error->message, message);
    cr_assert_neq(worker_pid(), first);
}

Test(worker, is_replaced_after_a_crash)
{
    assert_dies_and_returns("crash", "the library crashed (Terminated)");
}

Test(worker, is_replaced_after_an_endless_loop)
{
    assert_dies_and_returns("spin", "the library ran past its time limit");
}

Test(worker, is_replaced_after_a_senseless_reply)
{
    assert_dies_and_returns("babble", "the library gave an answer that makes no sense");
}

Test(worker, fails_no_call_by_dying_while_idle)
{
    pid_t first = worker_pid();
    kill(first, SIGKILL);
    cr_assert_eq(waitid(P_PID, (id_t)first, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
    cr_assert_neq(worker_pid(), first);
}

Test(worker, passes_an_error_on_and_lives)
{
    pid_t first = worker_pid();
    g_autoptr(GError) error = NULL;
    ask("fail", NULL, &error);
    cr_assert(g_error_matches(error, MFS_SYSTEM_ERROR, ENOSPC));
    cr_assert_str_eq(error->message, "cannot write: No space left on device");
    cr_assert_eq(worker_pid(), first);
}

Test(worker, has_a_file_only_during_the_request)
{
    g_autoptr(MfsFile) file = mfs_file_new_scratch(NULL);
    cr_assert(mfs_file_truncate(file, 1234, NULL));
    g_auto(MfsBorrowedFd) borrowed = mfs_file_borrow_fd(file, NULL);
    int inheritable = dup(borrowed.fd);
    cr_assert_eq(ask("size", file, NULL), 1234);
    cr_assert_eq(ask("descriptors", NULL, NULL), 4);
    close(inheritable);
}

Test(worker, ends_with_its_parent)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t parent = fork();
    if (parent == 0)
        _exit(ask("pid", NULL, NULL) == 0);
    for (int ended = 0, status; ended < 2; ended++) {
        cr_assert_gt(wait(&status), 0);
        cr_assert_eq(status, 0);
    }
}

Test(worker, names_a_program_that_is_missing)
{
    mfs_worker_free(worker);
    worker = mfs_worker_new("absent", folder, "the library");
    g_autoptr(GError) error = NULL;
    ask("pid", NULL, &error);
    cr_assert(g_error_matches(error, MFS_SYSTEM_ERROR, ENOENT));
    cr_assert(g_str_has_suffix(error->message, "/absent: No such file or directory"));
}
