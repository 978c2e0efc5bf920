#include "jobs.h"

#include "modelfs/base/parallel.h"
#include "modelfs/base/progress.h"

#include <stdatomic.h>

enum { MOST_SLICES = 1 << 10 }; /* a tensor, since a header can declare any size */

typedef struct {
    GArray *jobs;
    MfsJobRunner run;
    void *context;
    atomic_size_t next;
} Queue;

static void clear_job(void *job)
{
    g_clear_error(&((MfsJob *)job)->error);
}

GArray *mfs_jobs_new(size_t size)
{
    GArray *jobs = g_array_new(false, false, size);
    g_array_set_clear_func(jobs, clear_job);
    return jobs;
}

void mfs_jobs_add_slices(GArray *jobs, MfsJob *job, uint64_t count)
{
    uint64_t slice = (count / MFS_SLICE / MOST_SLICES + 1) * MFS_SLICE;
    job->end = 0;
    do {
        job->first = job->end;
        job->end += MIN(slice, count - job->first);
        g_array_append_vals(jobs, job, 1);
    } while (job->end < count);
}

static void *work(void *pointer)
{
    Queue *queue = pointer;
    size_t size = g_array_get_element_size(queue->jobs);
    g_autofree void *buffer = g_malloc_n(2, MFS_PIECE_BYTES);
    for (size_t i = queue->next++; i < queue->jobs->len; i = queue->next++)
        queue->run(queue->context, queue->jobs->data + i * size, buffer);
    return NULL;
}

bool mfs_jobs_run(GArray *jobs, MfsJobRunner run, void *context, GError **error)
{
    mfs_parallel_run(jobs->len, work, &(Queue){jobs, run, context});
    return mfs_progress_advance(0, error);
}
