#include "modelfs/base/parallel.h"

#include "modelfs/base/progress.h"

enum { MOST_THREADS = 16 }; /* more would only wait for memory */

/* In the whole process: a mount serves dozens of requests at once, and each may want helpers. */
static atomic_int helper_count;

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

static bool start_helper(pthread_t *helper, SharedWork *shared)
{
    if (++helper_count < MOST_THREADS && pthread_create(helper, NULL, help, shared) == 0)
        return true;
    helper_count--;
    return false;
}

void mfs_parallel_run(size_t most, void *(*work)(void *context), void *context)
{
    pthread_t helpers[MOST_THREADS];
    size_t cores = most > 1 ? g_get_num_processors() : 1;
    size_t wanted = MIN(cores, MIN(most, MOST_THREADS));
    SharedWork shared = {mfs_task_current(), work, context};
    size_t started = 0;
    while (started + 1 < wanted && start_helper(&helpers[started], &shared))
        started++;
    work(context);
    for (; started > 0; helper_count--)
        pthread_join(helpers[--started], NULL);
}
