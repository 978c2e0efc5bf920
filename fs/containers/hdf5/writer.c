/* Writes a batch out: as an edited copy or, to give space back, as a repacked one. */
#include "link_steps.h"

#include "modelfs/base/overlay.h"

#include <fcntl.h>
#include <math.h>

typedef struct {
    const MfsHdf5Batch *batch;
    const MfsHdf5LinkSteps *steps;
    MfsCommit *commit;
    MfsFile *to;
    uint64_t offset;
    uint64_t old_size; /* of the image, without the bytes that were appended to it */
    bool punches;
} Writer;

static bool tell(MfsWorker *worker, const GByteArray *request, MfsFile *file, GError **error)
{
    return mfs_worker_call(worker, &(MfsWorkerCall){request, {file}}, error);
}

static bool send_values(MfsWorker *worker, const MfsHdf5Write *write, GError **error)
{
    MfsData values = write->values;
    g_autoptr(MfsFile) decoded = NULL;
    if (values.size && !mfs_data_is_range(&values)) {
        decoded = mfs_file_new_scratch(error);
        if (!decoded || !mfs_data_copy(&values, decoded, 0, error))
            return false;
        values = mfs_data_of_range(decoded, 0, values.size);
    }
    g_autoptr(GByteArray) request = g_byte_array_new();
    g_byte_array_append(request, write->edit->data, write->edit->len);
    mfs_message_add_number(request, values.offset);
    return tell(worker, request, values.file, error) || mfs_fail_within(error, "%s: ", write->path);
}

/* Edits the image at `offset` of `file`. Its `borrowed` ranges, if any, lie in the old file. */
static bool edit(const Writer *writer, MfsWorker *worker, MfsFile *file, uint64_t offset,
                 const MfsRangeMap *borrowed, GError **error)
{
    g_autoptr(GByteArray) begin = g_byte_array_new();
    mfs_message_add_number(begin, MFS_HDF5_BEGIN);
    mfs_message_add_number(begin, offset);
    mfs_message_add_number(begin, writer->old_size);
    MfsWorkerCall call = {begin, {file}};
    if (!mfs_hdf5_call_over(worker, call, borrowed, writer->batch->hdf5->file, error) ||
        !tell(worker, writer->steps->edits, NULL, error))
        return false;
    const GArray *writes = writer->batch->writes;
    for (guint i = 0; i < writes->len; i++)
        if (!send_values(worker, &g_array_index(writes, MfsHdf5Write, i), error))
            return false;
    return true;
}

/* Where the file cannot shrink, the disk can still have the blocks of what was removed. */
static void punch_out_removed(const Writer *writer)
{
    const MfsHdf5 *hdf5 = writer->batch->hdf5;
    g_auto(MfsBorrowedFd) to = mfs_file_borrow_fd(writer->to, NULL);
    for (guint i = 0; !hdf5->has_shared_groups && i < writer->steps->removed_datasets->len; i++) {
        const MfsHdf5Node *dataset = writer->steps->removed_datasets->pdata[i];
        const MfsData *data = &dataset->tensor.data;
        if (mfs_hdf5_link(dataset)->is_only_link && mfs_data_is_range(data))
            (void)fallocate(to.fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                            (off_t)(writer->offset + data->offset - hdf5->offset),
                            (off_t)data->size);
    }
}

static bool note_written(void *overlay, MfsCursor *reply, G_GNUC_UNUSED GError **error)
{
    uint64_t begin = mfs_cursor_varint(reply);
    mfs_overlay_note_written(overlay, begin, mfs_cursor_varint(reply));
    return true;
}

static bool write_copy(const Writer *writer, GError **error)
{
    const MfsHdf5 *hdf5 = writer->batch->hdf5;
    if (!mfs_file_copy(writer->to, writer->offset, hdf5->file, hdf5->offset, writer->old_size,
                       error))
        return false;
    g_auto(MfsFileLayers) layers = mfs_file_hold_layers(writer->to);
    if (writer->punches && !layers.borrowed)
        punch_out_removed(writer);
    g_autoptr(MfsWorker) worker = mfs_hdf5_worker_new();
    g_autoptr(GByteArray) finish = g_byte_array_new();
    mfs_message_add_number(finish, MFS_HDF5_FINISH);
    MfsWorkerCall call = {finish, .read = layers.borrowed ? note_written : NULL, writer->to};
    return edit(writer, worker, layers.own, writer->offset, layers.borrowed, error) &&
           mfs_worker_call(worker, &call, error);
}

/* An image that libhdf5 cannot copy faithfully is no failure, but then it is not `*repacked`. */
static bool try_repack(Writer *writer, bool *repacked, GError **error)
{
    g_autoptr(MfsFile) changes = mfs_commit_new_scratch(writer->commit, error);
    g_autoptr(MfsWorker) worker = mfs_hdf5_worker_new();
    g_autoptr(MfsRangeMap) old_image = mfs_range_map_new();
    mfs_range_map_add(old_image,
                      (MfsMappedRange){0, writer->old_size, writer->batch->hdf5->offset});
    if (!changes || !mfs_file_truncate(changes, writer->old_size, error) ||
        !edit(writer, worker, changes, 0, old_image, error))
        return false;
    g_autoptr(GByteArray) request = g_byte_array_new();
    mfs_message_add_number(request, MFS_HDF5_REPACK);
    mfs_message_add_number(request, writer->offset);
    g_autoptr(GError) problem = NULL;
    g_auto(MfsFileLayers) layers = mfs_file_hold_layers(writer->to);
    *repacked = tell(worker, request, layers.own, &problem);
    if (*repacked)
        mfs_commit_require_copy(
            writer->commit, writer->to,
            "it is repacked, to give back the space that edits have left unused");
    if (problem && problem->domain == MFS_SYSTEM_ERROR) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return false;
    }
    /* In a damaged file, what is removed might overlap what stays. */
    writer->punches = g_error_matches(problem, MFS_ERROR, MFS_ERROR_UNSUPPORTED);
    return *repacked || mfs_file_truncate(writer->to, writer->offset, error);
}

static bool write_repacked_or_copy(Writer *writer, GError **error)
{
    bool repacked = false;
    return try_repack(writer, &repacked, error) && (repacked || write_copy(writer, error));
}

/*
 * libhdf5 never reuses the space of a rewritten attribute, and a file does not record its waste.
 * So an image is repacked whenever edits make it outgrow a power of the square root of 2. That
 * bounds the waste, and seldom strikes a large model, whose metadata is a tiny share.
 */
static bool has_outgrown_its_class(const Writer *writer)
{
    double expected = (double)writer->old_size + (double)writer->batch->added_bytes;
    double size = (double)(mfs_file_size(writer->to) - writer->offset);
    return ilogb(size * size) > ilogb(expected * expected);
}

/* A repack is a whole copy, which under `inplace` must wait until half of the file may be waste. */
static bool is_worth_a_copy(const Writer *writer)
{
    enum { NEGLIGIBLE_BYTES = 1 << 20 };
    const MfsHdf5 *hdf5 = writer->batch->hdf5;
    double values = 0;
    for (size_t i = 0; i < mfs_hdf5_count(hdf5); i++) {
        const MfsHdf5Node *node = mfs_hdf5_node(hdf5, i);
        const MfsData *data = &node->tensor.data;
        if (!node->same_as && !data->is_hollow && data->size != MFS_SIZE_UNKNOWN)
            values += (double)data->size;
    }
    return !mfs_file_is_overlay(writer->to) ||
           (double)writer->old_size > 2 * values + NEGLIGIBLE_BYTES;
}

static bool write_image(Writer *writer, GError **error)
{
    if (writer->steps->removed_datasets->len)
        return write_repacked_or_copy(writer, error);
    if (!write_copy(writer, error))
        return false;
    return !has_outgrown_its_class(writer) || !is_worth_a_copy(writer) ||
           (mfs_file_truncate(writer->to, writer->offset, error) &&
            write_repacked_or_copy(writer, error));
}

/* Such as a signature, or an archive. libhdf5 would write over them, and cut off the rest. */
static bool keep_appended_bytes(const Writer *writer, GError **error)
{
    const MfsHdf5 *hdf5 = writer->batch->hdf5;
    return hdf5->size == writer->old_size ||
           mfs_file_copy(writer->to, mfs_file_size(writer->to), hdf5->file,
                         hdf5->offset + writer->old_size, hdf5->size - writer->old_size, error);
}

bool mfs_hdf5_batch_write(MfsHdf5Batch *batch, MfsCommit *commit, MfsFile *to, uint64_t offset,
                          GError **error)
{
    g_auto(MfsHdf5LinkSteps) steps = {0};
    Writer writer = {batch, &steps, commit, to, offset, mfs_hdf5_image_size(batch->hdf5)};
    return mfs_hdf5_link_steps_make(batch, &steps, error) && write_image(&writer, error) &&
           keep_appended_bytes(&writer, error);
}

bool mfs_hdf5_batch_stage(MfsHdf5Batch *batch, MfsCommit *commit, const char *name, GError **error)
{
    MfsFile *staged = mfs_commit_revise(commit, name, mfs_hdf5_locate_signature, error);
    return staged && mfs_hdf5_batch_write(batch, commit, staged, 0, error);
}
