/* modelfs-hdf5: the worker process, and the only program that links libhdf5. */
#include "requests.h"

#define OPEN_SOURCES 2 /* enough for a comparison */

static bool (*const readers[])(MfsSource *, MfsCursor *, GError **) = {
    [MFS_HDF5_DESCRIBE] = mfs_serve_describe,    [MFS_HDF5_GET_TEXTS] = mfs_serve_texts,
    [MFS_HDF5_RENDER] = mfs_serve_render,        [MFS_HDF5_LOCATE] = mfs_serve_locate,
    [MFS_HDF5_READ_CHUNK] = mfs_serve_chunk,     [MFS_HDF5_READ_VALUES] = mfs_serve_values,
    [MFS_HDF5_READ_STRINGS] = mfs_serve_strings,
};

static const MfsRequestHandler writers[] = {
    [MFS_HDF5_EDIT] = mfs_serve_edit,
    [MFS_HDF5_FINISH] = mfs_serve_finish,
    [MFS_HDF5_REPACK] = mfs_serve_repack,
};

/* A source keeps its caches between requests but not its descriptor, so it pins no old model. */
static MfsSource *find_source(MfsCursor *request, const int *fds, MfsRangeMap *borrowed)
{
    static MfsSource sources[OPEN_SOURCES];
    static size_t next_to_go;
    uint64_t serial = mfs_cursor_varint(request);
    MfsExtent extent = {.fd = fds[0], .offset = mfs_cursor_varint(request)};
    extent.size = mfs_cursor_varint(request);

    MfsSource *source = sources;
    while (source < sources + OPEN_SOURCES && source->serial != serial)
        source++;
    if (source == sources + OPEN_SOURCES) {
        source = &sources[next_to_go++ % OPEN_SOURCES];
        mfs_hid_release(&source->file);
    }
    source->serial = serial;
    source->image = (MfsImage){extent, borrowed, fds[1]};
    mfs_library_forget_error();
    if (source->file < 0)
        source->file = mfs_image_open(&source->image, H5F_ACC_RDONLY);
    return source;
}

static MfsRangeMap *take_borrowed(MfsCursor *request)
{
    MfsRangeMap *borrowed = mfs_range_map_new();
    for (uint64_t count = mfs_cursor_varint(request); count > 0 && !request->failed; count--) {
        MfsMappedRange range = {.offset = mfs_cursor_varint(request)};
        range.size = mfs_cursor_varint(request);
        range.base_offset = mfs_cursor_varint(request);
        mfs_range_map_add(borrowed, range);
    }
    return borrowed;
}

static bool handle(MfsCursor *request, const int *fds, GError **error)
{
    MfsHdf5Request type = mfs_message_choice(request, MFS_HDF5_REQUEST_COUNT);
    g_autoptr(MfsRangeMap) borrowed = NULL;
    if (type == MFS_HDF5_OVERLAY) {
        borrowed = take_borrowed(request);
        type = mfs_message_choice(request, MFS_HDF5_OVERLAY);
    }
    if (type == MFS_HDF5_BEGIN)
        return mfs_serve_begin(request, fds, borrowed, error);
    if (type >= G_N_ELEMENTS(readers))
        return writers[type](request, fds, error);
    MfsSource *source = find_source(request, fds, borrowed);
    bool ok = mfs_library_check(source->file, error) && readers[type](source, request, error);
    source->image.borrowed = NULL;
    if (!source->image.errnum)
        return ok;
    /* A failed read must not pass for damage, nor stay in a cache. */
    g_clear_error(error);
    mfs_hid_release(&source->file);
    return mfs_fail_errno(error, source->image.errnum, "cannot read");
}

int main(int argc, char **argv)
{
    mfs_library_init();
    mfs_worker_serve(argc, argv, handle);
}
