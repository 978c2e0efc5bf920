#include "modelfs/base/parallel.h"

#include "modelfs/base/progress.h"

enum { MOST_THREADS = 16 }; /* more would only wait for memory */

typedef struct {
    MfsTask *task;
    void *(*work)(void *context);
    void *context;
} SharedWork;

static void *help(void *pointer)
{
    const SharedWork *shared = pointer;
    mfs_task_set_current(shared->task);
    return shared->work(shared->context);
}

void mfs_parallel_run(size_t most, void *(*work)(void *context), void *context)
{
    pthread_t helpers[MOST_THREADS];
    size_t cores = most > 1 ? g_get_num_processors() : 1;
    size_t wanted = MIN(cores, MIN(most, MOST_THREADS));
    SharedWork shared = {mfs_task_current(), work, context};
    size_t started = 0;
    while (started + 1 < wanted && pthread_create(&helpers[started], NULL, help, &shared) == 0)
        started++;
    work(context);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
}
