/*
 * A process for a library that may crash, hang or run wild on a damaged file. It is a program of
 * its own, with limits on memory and on the time that one step may take. It is given descriptors
 * and never paths, starts when first needed and again after a death, and ends with its parent.
 */
#pragma once

#include "modelfs/base/file.h"
#include "modelfs/base/message.h"

#define MFS_WORKER_MAX_FILES 2
#define MFS_WORKER_MAX_RECORD (128 << 20)

/* The parent's side. */

typedef struct MfsWorker MfsWorker;

/* The worker died at its task. The code is the signal, if there was one. */
#define MFS_WORKER_DEATH (mfs_worker_death_quark())
GQuark mfs_worker_death_quark(void);

/*
 * `program` is a file name, looked for beside this program and among the installed helpers. To a
 * program in the build tree, it is in `build_folder`. `label` names it in errors. All are borrowed.
 */
MfsWorker *mfs_worker_new(const char *program, const char *build_folder, const char *label);
void mfs_worker_free(MfsWorker *worker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsWorker, mfs_worker_free)

/* Takes one record from `reply`, which is untrusted. Failing the cursor is enough to reject it. */
typedef bool (*MfsRecordReader)(void *context, MfsCursor *reply, GError **error);

typedef struct {
    const GByteArray *message;
    MfsFile *files[MFS_WORKER_MAX_FILES]; /* up to the first NULL */
    MfsRecordReader read;                 /* NULL if no record is expected */
    void *context;
} MfsWorkerCall;

/* Makes a request and reads all of its reply. Calls from several threads take turns. */
bool mfs_worker_call(MfsWorker *worker, const MfsWorkerCall *call, GError **error);

/* The worker's side. */

/* `fds` are closed after the request, and are -1 where none was sent. */
typedef bool (*MfsRequestHandler)(MfsCursor *request, const int *fds, GError **error);

/* The whole of a worker's main(). */
G_GNUC_NORETURN void mfs_worker_serve(int argc, char **argv, MfsRequestHandler handle);
/* Adds a record to the reply, and empties `record`. That ends a step. */
void mfs_worker_reply(GByteArray *record);
/* Sends the records so far, which a death would otherwise lose. */
void mfs_worker_flush(void);
/* Answers the request with `error` and exits, for when the handler cannot safely return. */
G_GNUC_NORETURN void mfs_worker_give_up(const GError *error);
/* Ends a step, and counts `bytes` as the parent's progress. */
void mfs_worker_step(uint64_t bytes);
/* Gives the present step time to decode or encode so many bytes. */
void mfs_worker_allow(uint64_t bytes);
