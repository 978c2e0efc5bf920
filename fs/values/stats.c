/* Gathers statistics: cuts the tensors into jobs, and puts the jobs' results together. */
#include "modelfs/values/stats.h"

#include "jobs.h"
#include "tally.h"

#include "modelfs/base/progress.h"

#define XXH_STATIC_LINKING_ONLY /* for a state on the stack */
#include <xxhash.h>
#ifdef MFS_XXHASH_DISPATCHES
#include <xxh_x86dispatch.h> /* the same hashes, by the widest vectors that the processor has */
#endif

typedef struct {
    MfsJob job;
    const MfsDtypeInfo *type;
    MfsStatsWanted wanted;
    bool counts_progress;
    uint64_t xxh3;
    union {
        MfsTally tally;
        uint64_t bins[MFS_HISTOGRAM_BINS];
    };
} StatsJob;

typedef struct {
    const GPtrArray *tensors;
    GArray *results;
} Gathering;

static MfsStats *result_of(const Gathering *gathering, size_t item)
{
    return &g_array_index(gathering->results, MfsStats, item);
}

static bool read_slice(const Gathering *gathering, StatsJob *slice, XXH3_state_t *hash,
                       void *buffer)
{
    MfsJob *job = &slice->job;
    const MfsTensor *tensor = gathering->tensors->pdata[job->item];
    for (uint64_t at = job->first; at < job->end; at += MFS_PIECE) {
        size_t count = MIN(job->end - at, MFS_PIECE);
        uint64_t size = mfs_dtype_size(slice->type->dtype, count);
        if (!mfs_progress_advance(slice->counts_progress ? size : 0, &job->error) ||
            !mfs_number_read(slice->type, &tensor->data, at, count, buffer, &job->error))
            return false;
        if (slice->wanted & MFS_STATS_HASH)
            XXH3_64bits_update(hash, buffer, size);
        if (slice->wanted & MFS_STATS_FIGURES)
            mfs_tally_add(&slice->tally, slice->type, buffer, count);
        if (slice->wanted & MFS_STATS_HISTOGRAM)
            mfs_tally_add_to_bins(slice->bins, result_of(gathering, job->item), slice->type, buffer,
                                  count);
    }
    return true;
}

static void run_job(void *gathering, void *job, void *buffer)
{
    StatsJob *slice = job;
    XXH3_state_t hash;
    XXH3_64bits_reset(&hash);
    if (read_slice(gathering, slice, &hash, buffer) && (slice->wanted & MFS_STATS_HASH))
        slice->xxh3 = XXH3_64bits_digest(&hash);
}

/* A hash cannot be sliced, so unless one job reads all the bytes, it gets a job of its own. */
static void plan_tensor(GArray *jobs, size_t item, const MfsTensor *tensor, MfsStatsWanted wanted)
{
    const MfsDtypeInfo *bytes = mfs_dtype_info(MFS_DTYPE_UINT8);
    const MfsDtypeInfo *type = wanted & MFS_STATS_FIGURES ? mfs_number_type(tensor) : NULL;
    uint64_t count = type ? mfs_shape_count(tensor->shape) : 0;
    MfsStatsWanted hash = wanted & MFS_STATS_HASH;
    if (!type || (hash && count > MFS_SLICE)) {
        StatsJob whole = {{item, 0, mfs_data_size(&tensor->data)}, bytes, hash, !type};
        g_array_append_val(jobs, whole);
        hash = 0;
    }
    StatsJob slice = {{item}, type, MFS_STATS_FIGURES | hash, true};
    if (type)
        mfs_jobs_add_slices(jobs, &slice.job, count);
}

/* A tensor's jobs lie together, in the order of its elements. */
static void collect(const Gathering *gathering, GArray *jobs)
{
    MfsTally tally = {0};
    for (guint i = 0; i < jobs->len; i++) {
        StatsJob *slice = &g_array_index(jobs, StatsJob, i);
        MfsStats *stats = result_of(gathering, slice->job.item);
        if (!stats->error)
            stats->error = g_steal_pointer(&slice->job.error);
        if (slice->wanted & MFS_STATS_HASH)
            stats->xxh3 = slice->xxh3;
        if (slice->wanted & MFS_STATS_FIGURES) {
            if (slice->job.first == 0)
                tally = (MfsTally){0};
            mfs_tally_merge(&tally, &slice->tally);
            mfs_tally_finish(&tally, stats);
        }
        for (size_t bin = 0; (slice->wanted & MFS_STATS_HISTOGRAM) && bin < MFS_HISTOGRAM_BINS;
             bin++)
            stats->histogram[bin] += slice->bins[bin];
        if (stats->error)
            stats->has_figures = false;
    }
}

static bool run_and_collect(Gathering *gathering, GArray *jobs, GError **error)
{
    if (!mfs_jobs_run(jobs, run_job, gathering, error))
        return false;
    collect(gathering, jobs);
    return true;
}

static bool find_figures(Gathering *gathering, MfsStatsWanted wanted, GError **error)
{
    g_autoptr(GArray) jobs = mfs_jobs_new(sizeof(StatsJob));
    for (guint i = 0; i < gathering->tensors->len; i++) {
        const MfsTensor *tensor = gathering->tensors->pdata[i];
        if (mfs_data_check_scannable(&tensor->data, &result_of(gathering, i)->error))
            plan_tensor(jobs, i, tensor, wanted);
    }
    return run_and_collect(gathering, jobs, error);
}

static bool find_histograms(Gathering *gathering, GError **error)
{
    g_autoptr(GArray) jobs = mfs_jobs_new(sizeof(StatsJob));
    for (guint i = 0; i < gathering->tensors->len; i++) {
        const MfsTensor *tensor = gathering->tensors->pdata[i];
        const MfsDtypeInfo *type = mfs_number_type(tensor);
        StatsJob slice = {{i}, type, MFS_STATS_HISTOGRAM, true, .bins = {0}};
        if (result_of(gathering, i)->has_figures)
            mfs_jobs_add_slices(jobs, &slice.job, mfs_shape_count(tensor->shape));
    }
    return run_and_collect(gathering, jobs, error);
}

static void clear_stats(void *stats)
{
    g_clear_error(&((MfsStats *)stats)->error);
}

GArray *mfs_stats_gather(const GPtrArray *tensors, MfsStatsWanted wanted, GError **error)
{
    g_autoptr(GArray) results = g_array_new(false, true, sizeof(MfsStats));
    g_array_set_clear_func(results, clear_stats);
    g_array_set_size(results, tensors->len);
    Gathering gathering = {tensors, results};
    if (!find_figures(&gathering, wanted, error) ||
        ((wanted & MFS_STATS_HISTOGRAM) && !find_histograms(&gathering, error)))
        return NULL;
    return g_steal_pointer(&results);
}

GArray *mfs_stats_gather_with_progress(const GPtrArray *tensors, MfsStatsWanted wanted,
                                       const char *task, GError **error)
{
    uint64_t bytes = 0;
    for (guint i = 0; i < tensors->len; i++)
        bytes += mfs_data_size(&((const MfsTensor *)tensors->pdata[i])->data);
    mfs_progress_begin(task, wanted & MFS_STATS_HISTOGRAM ? 2 * bytes : bytes);
    GArray *results = mfs_stats_gather(tensors, wanted, error);
    mfs_progress_end();
    return results;
}
