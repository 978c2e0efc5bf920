#include "image.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define PAGE (64 << 10)
#define METADATA_CACHE (256 << 10) /* as stored; decoded, it takes twenty times as much */
#define EDITING_CACHE (32 << 20)   /* holds all the names in a huge group, which each edit needs */

typedef struct {
    H5FD_t public;
    MfsImage *image;
    haddr_t allocated;
} Driver;

static MfsImage *being_opened;

int mfs_extent_read(const MfsExtent *extent, uint64_t at, void *buffer, size_t size)
{
    size_t stored = at < extent->size ? MIN(size, extent->size - at) : 0;
    memset((char *)buffer + stored, 0, size - stored);
    for (size_t done = 0; done < stored;) {
        ssize_t got = pread(extent->fd, (char *)buffer + done, stored - done,
                            (off_t)(extent->offset + at + done));
        if (got <= 0)
            return got < 0 ? errno : ESTALE;
        done += (size_t)got;
    }
    return 0;
}

int mfs_extent_write(MfsExtent *extent, uint64_t at, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = pwrite(extent->fd, (const char *)bytes + done, size - done,
                             (off_t)(extent->offset + at + done));
        if (put < 0)
            return errno;
        done += (size_t)put;
    }
    extent->size = MAX(extent->size, at + size);
    return 0;
}

int mfs_image_read(const MfsImage *image, uint64_t at, void *buffer, size_t size)
{
    const MfsExtent *own = &image->own;
    size_t stored = image->borrowed && at < own->size ? MIN(size, own->size - at) : 0;
    int errnum = 0;
    MfsMapPiece piece;
    for (size_t done = 0; !errnum && done < stored; done += piece.size) {
        uint64_t offset = own->offset + at + done;
        piece = mfs_range_map_piece(image->borrowed, offset, own->offset + at + stored);
        MfsExtent source = piece.is_mapped
                               ? (MfsExtent){image->base_fd, piece.base_offset, piece.size}
                               : (MfsExtent){own->fd, offset, piece.size};
        errnum = mfs_extent_read(&source, 0, (char *)buffer + done, piece.size);
    }
    return errnum ? errnum
                  : mfs_extent_read(own, at + stored, (char *)buffer + stored, size - stored);
}

static bool is_zeros(const char *bytes, size_t size)
{
    return !bytes[0] && memcmp(bytes, bytes + 1, size - 1) == 0;
}

/* For bytes past the extent's end. Pages of zeros become holes. */
static int append_sparsely(MfsExtent *extent, uint64_t at, const char *bytes, size_t size)
{
    extent->size = at + size;
    int errnum = ftruncate(extent->fd, (off_t)(extent->offset + extent->size)) == 0 ? 0 : errno;
    for (size_t done = 0, piece; !errnum && done < size; done += piece) {
        piece = MIN(PAGE, size - done);
        if (!is_zeros(bytes + done, piece))
            errnum = mfs_extent_write(extent, at + done, bytes + done, piece);
    }
    return errnum;
}

static int write_image(MfsImage *image, uint64_t at, const void *bytes, size_t size)
{
    if (image->leaves_holes && size >= PAGE && at >= image->own.size)
        return append_sparsely(&image->own, at, bytes, size);
    if (image->borrowed)
        mfs_range_map_remove(image->borrowed, image->own.offset + at,
                             image->own.offset + at + size);
    return mfs_extent_write(&image->own, at, bytes, size);
}

static herr_t report_errno(MfsImage *image, int errnum, const char *what)
{
    if (!errnum)
        return 0;
    /* The edit is lost anyway, and libhdf5 can crash as it backs out of a failed H5Ocopy(). */
    if (image->is_for_edit) {
        GError *error = NULL;
        mfs_error_set_errno(&error, errnum, "%s", what);
        mfs_worker_give_up(error);
    }
    if (!image->errnum)
        image->errnum = errnum;
    mfs_library_note_errno(errnum, what);
    return -1;
}

static H5FD_t *driver_open(G_GNUC_UNUSED const char *name, G_GNUC_UNUSED unsigned flags,
                           G_GNUC_UNUSED hid_t access, G_GNUC_UNUSED haddr_t limit)
{
    if (!being_opened)
        return NULL;
    Driver *driver = g_new0(Driver, 1);
    driver->image = being_opened;
    return &driver->public;
}

static herr_t driver_close(H5FD_t *file)
{
    g_free(file);
    return 0;
}

static herr_t driver_query(G_GNUC_UNUSED const H5FD_t *file, unsigned long *features)
{
    *features = H5FD_FEAT_AGGREGATE_METADATA | H5FD_FEAT_ACCUMULATE_METADATA |
                H5FD_FEAT_DATA_SIEVE | H5FD_FEAT_AGGREGATE_SMALLDATA;
    return 0;
}

static haddr_t driver_get_eoa(const H5FD_t *file, G_GNUC_UNUSED H5FD_mem_t type)
{
    return ((const Driver *)file)->allocated;
}

static herr_t driver_set_eoa(H5FD_t *file, G_GNUC_UNUSED H5FD_mem_t type, haddr_t end)
{
    ((Driver *)file)->allocated = end;
    return 0;
}

static haddr_t driver_get_eof(const H5FD_t *file, G_GNUC_UNUSED H5FD_mem_t type)
{
    return ((const Driver *)file)->image->own.size;
}

static herr_t driver_read(H5FD_t *file, H5FD_mem_t type, G_GNUC_UNUSED hid_t transfer, haddr_t at,
                          size_t size, void *buffer)
{
    MfsImage *image = ((Driver *)file)->image;
    if (image->is_for_edit)
        mfs_worker_step(0);
    image->value_reads += type == H5FD_MEM_DRAW;
    if (image->probing && type == H5FD_MEM_DRAW) {
        image->probed = (MfsExtent){.offset = at, .size = size};
        return 0;
    }
    return report_errno(image, mfs_image_read(image, at, buffer, size), "cannot read");
}

static herr_t driver_write(H5FD_t *file, G_GNUC_UNUSED H5FD_mem_t type,
                           G_GNUC_UNUSED hid_t transfer, haddr_t at, size_t size, const void *bytes)
{
    MfsImage *image = ((Driver *)file)->image;
    if (image->size_limit && at + size > image->size_limit)
        return -1;
    mfs_worker_step(image->counts_progress ? size : 0);
    return report_errno(image, write_image(image, at, bytes, size), "cannot write");
}

static herr_t driver_truncate(H5FD_t *file, G_GNUC_UNUSED hid_t transfer,
                              G_GNUC_UNUSED hbool_t closing)
{
    Driver *driver = (Driver *)file;
    MfsExtent *own = &driver->image->own;
    if (own->size == driver->allocated)
        return 0;
    own->size = driver->allocated;
    if (driver->image->borrowed)
        mfs_range_map_remove(driver->image->borrowed, own->offset + own->size, UINT64_MAX);
    int errnum = ftruncate(own->fd, (off_t)(own->offset + own->size)) == 0 ? 0 : errno;
    return report_errno(driver->image, errnum, "cannot write");
}

static const H5FD_class_t driver_class = {
#ifdef H5FD_CLASS_VERSION
    .version = H5FD_CLASS_VERSION,
    .value = H5_VFD_RESERVED, /* the first that the library leaves to others */
#endif
    .name = "modelfs",
    .maxaddr = INT64_MAX,
    .fc_degree = H5F_CLOSE_STRONG,
    .open = driver_open,
    .close = driver_close,
    .query = driver_query,
    .get_eoa = driver_get_eoa,
    .set_eoa = driver_set_eoa,
    .get_eof = driver_get_eof,
    .read = driver_read,
    .write = driver_write,
    .truncate = driver_truncate,
    .fl_map = H5FD_FLMAP_DICHOTOMY,
};

static hid_t new_access(const MfsImage *image, H5F_libver_t oldest_format)
{
    static hid_t driver;
    if (!driver)
        driver = H5FDregister(&driver_class);
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_driver(access, driver, NULL);
    H5Pset_libver_bounds(access, oldest_format, H5F_LIBVER_LATEST);

    H5AC_cache_config_t cache = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    H5Pget_mdc_config(access, &cache);
    cache.set_initial_size = true;
    cache.initial_size = cache.min_size = METADATA_CACHE;
    cache.max_size = image->is_for_edit ? EDITING_CACHE : METADATA_CACHE;
    cache.incr_mode = H5C_incr__off; /* it still grows for a large entry */
    cache.decr_mode = H5C_decr__off;
    H5Pset_mdc_config(access, &cache);
    return access;
}

hid_t mfs_image_open(MfsImage *image, unsigned mode)
{
    /* What an edit adds is in the oldest encoding, so that whatever read the file still can. */
    g_auto(MfsHid) access = new_access(image, H5F_LIBVER_EARLIEST);
    being_opened = image;
    hid_t file = H5Fopen("image", mode, access);
    being_opened = NULL;
    return file;
}

hid_t mfs_image_create(MfsImage *image, hid_t properties, H5F_libver_t oldest_format)
{
    g_auto(MfsHid) access = new_access(image, oldest_format);
    being_opened = image;
    hid_t file = H5Fcreate("image", H5F_ACC_TRUNC, properties, access);
    being_opened = NULL;
    return file;
}

bool mfs_image_finish(MfsHid *file, GError **error)
{
    herr_t closed = H5Fclose(*file);
    *file = H5I_INVALID_HID;
    return mfs_library_check(closed, error);
}
