/* A worker that misbehaves on request, for worker_test.c. */
#include "modelfs/base/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static void reply_number(uint64_t number)
{
    g_autoptr(GByteArray) record = g_byte_array_new();
    mfs_message_add_number(record, number);
    mfs_worker_reply(record);
}

static uint64_t count_descriptors(void)
{
    uint64_t count = 0;
    for (int fd = 0; fd < 1024; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

static bool handle(MfsCursor *request, const int *fds, GError **error)
{
    const char *order = mfs_message_text(request);
    if (g_str_equal(order, "fail"))
        return mfs_fail_errno(error, ENOSPC, "cannot write");
    if (g_str_equal(order, "crash"))
        raise(SIGTERM);
    for (volatile bool spinning = g_str_equal(order, "spin"); spinning;)
        continue;
    if (g_str_equal(order, "babble"))
        return write(3, "\1\0\0\0\1\0\0\0\377", 9) > 0; /* a record that ends within a number */
    if (g_str_equal(order, "descriptors"))
        reply_number(count_descriptors());
    else if (g_str_equal(order, "size"))
        reply_number((uint64_t)lseek(fds[0], 0, SEEK_END));
    else
        reply_number((uint64_t)getpid());
    return true;
}

int main(int argc, char **argv)
{
    mfs_worker_serve(argc, argv, handle);
}
