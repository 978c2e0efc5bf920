/* The worker's side: its limits, and the loop that answers requests. */
#include "frame.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#define MEMORY_LIMIT (900 << 20)
#define STEP_SECONDS 2             /* of processor time, so a busy machine does not matter */
#define SLOWEST_CODEC (2 << 20)    /* bytes a second */
#define REPORT_MICROSECONDS 100000 /* between signs of life */
#define REPLY_BUFFER (32 << 10)

#ifdef __has_feature
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define HAS_SHADOW_MEMORY
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define HAS_SHADOW_MEMORY
#endif

static GByteArray *records;
static uint64_t unreported_bytes;
static int64_t next_report;

/* A worker whose parent has gone has nothing left to do. */
static void send_frame(MfsFrameType type, const GByteArray *body)
{
    if (!mfs_frame_send(MFS_WORKER_SOCKET, type, body, NULL, 0))
        _exit(0);
}

/* SIGPROF ends the process. */
static void set_time_limit(uint64_t seconds)
{
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = (time_t)seconds}, NULL);
}

static void start_step(void)
{
    set_time_limit(STEP_SECONDS);
    next_report = g_get_monotonic_time() + REPORT_MICROSECONDS;
}

static void report_progress(void)
{
    g_autoptr(GByteArray) body = g_byte_array_new();
    mfs_message_add_number(body, unreported_bytes);
    unreported_bytes = 0;
    send_frame(MFS_FRAME_PROGRESS, body);
}

void mfs_worker_step(uint64_t bytes)
{
    unreported_bytes += bytes;
    if (g_get_monotonic_time() >= next_report) {
        report_progress();
        start_step();
    }
}

void mfs_worker_allow(uint64_t bytes)
{
    set_time_limit(STEP_SECONDS + bytes / SLOWEST_CODEC);
}

void mfs_worker_flush(void)
{
    if (records->len)
        send_frame(MFS_FRAME_RECORDS, records);
    g_byte_array_unref(records);
    records = g_byte_array_new();
}

void mfs_worker_reply(GByteArray *record)
{
    g_byte_array_append(records, record->data, record->len);
    g_byte_array_set_size(record, 0);
    if (records->len >= REPLY_BUFFER)
        mfs_worker_flush();
    mfs_worker_step(0);
}

static void send_failure(const GError *error)
{
    g_autoptr(GByteArray) body = g_byte_array_new();
    mfs_message_add_number(body, error->domain == MFS_SYSTEM_ERROR);
    mfs_message_add_number(body, (uint64_t)error->code);
    mfs_message_add_text(body, error->message);
    send_frame(MFS_FRAME_FAILED, body);
}

void mfs_worker_give_up(const GError *error)
{
    send_failure(error);
    _exit(0);
}

static void answer(MfsRequestHandler handle, const GByteArray *request, const int *fds)
{
    start_step();
    g_autoptr(GError) error = NULL;
    MfsCursor cursor = mfs_cursor(request->data, request->len);
    bool ok = handle(&cursor, fds, &error);
    for (size_t i = 0; i < MFS_WORKER_MAX_FILES && fds[i] >= 0; i++)
        close(fds[i]);
    mfs_worker_flush();
    if (unreported_bytes)
        report_progress();
    if (ok)
        send_frame(MFS_FRAME_DONE, NULL);
    else
        send_failure(error);
}

/* A daemon may outlive an upgrade, and then start a worker that speaks another protocol. */
static bool refuse_stranger(G_GNUC_UNUSED MfsCursor *request, G_GNUC_UNUSED const int *fds,
                            GError **error)
{
    return mfs_fail(error, MFS_ERROR_UNSUPPORTED,
                    "modelfs is now version " MODELFS_VERSION "; mount the model again");
}

static void confine(void)
{
    closefrom(MFS_WORKER_SOCKET + 1);
    if (chdir("/") != 0)
        _exit(1);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    signal(SIGPROF, SIG_DFL);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
#ifndef HAS_SHADOW_MEMORY /* which counts as data, and is terabytes */
    setrlimit(RLIMIT_DATA, &(struct rlimit){MEMORY_LIMIT, MEMORY_LIMIT});
#endif
}

void mfs_worker_serve(int argc, char **argv, MfsRequestHandler handle)
{
    if (argc != 2) {
        fprintf(stderr, "%s: this is a part of modelfs, which starts it when needed\n", argv[0]);
        _exit(2);
    }
    if (strcmp(argv[1], MODELFS_VERSION) != 0)
        handle = refuse_stranger;
    confine();
    records = g_byte_array_new();
    GByteArray *request = g_byte_array_new();
    int fds[MFS_WORKER_MAX_FILES];
    for (MfsFrameType type; mfs_frame_receive(MFS_WORKER_SOCKET, &type, request, fds);)
        answer(handle, request, fds);
    _exit(0); /* a library that met a damaged file can crash in its exit handlers */
}
