/*
 * usage: bare FILE DIR [zeros]
 *
 * The least that a FUSE filesystem can do, to show what the kernel's share of a row is. It shows
 * FILE in equal parts as layer_N/kernel, on one thread, with no lock and no check. With `zeros`
 * it does not even read FILE.
 */
#include <errno.h>
#include <fcntl.h>
#include <fuse_lowlevel.h>
#include <glib.h>
#include <stdbool.h>
#include <unistd.h>

enum { LAYERS = 400, FIRST_FOLDER = FUSE_ROOT_ID + 1, FIRST_FILE = FIRST_FOLDER + LAYERS };
enum { READ_SIZE = 256 << 10, LARGEST_READ = 1 << 20, ONE_DAY = 24 * 60 * 60 };

static int model;
static off_t part_size;
static bool gives_zeros;

static struct fuse_entry_param entry_of(fuse_ino_t number)
{
    struct stat state = {.st_ino = number,
                         .st_mode = (number < FIRST_FILE ? S_IFDIR : S_IFREG) | S_IRWXU,
                         .st_nlink = 1,
                         .st_size = part_size,
                         .st_blksize = READ_SIZE};
    return (struct fuse_entry_param){number, 0, state, ONE_DAY, ONE_DAY};
}

static void initialise(G_GNUC_UNUSED void *userdata, struct fuse_conn_info *connection)
{
    connection->want |= FUSE_CAP_SPLICE_WRITE;
    connection->want &=
        ~(FUSE_CAP_SPLICE_READ | FUSE_CAP_READDIRPLUS_AUTO | FUSE_CAP_AUTO_INVAL_DATA);
}

static void on_getattr(fuse_req_t request, fuse_ino_t number,
                       G_GNUC_UNUSED struct fuse_file_info *file)
{
    struct fuse_entry_param entry = entry_of(number);
    fuse_reply_attr(request, &entry.attr, entry.attr_timeout);
}

/* After this, the kernel opens and closes folders without asking. */
static void on_opendir(fuse_req_t request, G_GNUC_UNUSED fuse_ino_t folder,
                       G_GNUC_UNUSED struct fuse_file_info *file)
{
    fuse_reply_err(request, ENOSYS);
}

/* There is no lookup: the kernel learns every name from a listing, and keeps it. */
static void on_readdirplus(fuse_req_t request, fuse_ino_t folder, size_t room, off_t position,
                           G_GNUC_UNUSED struct fuse_file_info *file)
{
    bool is_root = folder == FUSE_ROOT_ID;
    g_autofree char *page = g_malloc(room);
    size_t used = 0;
    for (; position < (is_root ? LAYERS : 1); position++) {
        g_autofree char *layer = g_strdup_printf("layer_%d", (int)position);
        struct fuse_entry_param entry =
            entry_of(is_root ? FIRST_FOLDER + (fuse_ino_t)position : folder + LAYERS);
        size_t size = fuse_add_direntry_plus(request, page + used, room - used,
                                             is_root ? layer : "kernel", &entry, position + 1);
        if (size > room - used)
            break;
        used += size;
    }
    fuse_reply_buf(request, page, used);
}

static void on_open(fuse_req_t request, G_GNUC_UNUSED fuse_ino_t number,
                    struct fuse_file_info *file)
{
    file->direct_io = true;
    fuse_reply_open(request, file);
}

static void on_read(fuse_req_t request, fuse_ino_t number, size_t size, off_t offset,
                    G_GNUC_UNUSED struct fuse_file_info *file)
{
    static char zeros[LARGEST_READ];
    size = MIN(size, (size_t)MAX(part_size - offset, 0));
    if (gives_zeros || size == 0) {
        fuse_reply_buf(request, zeros, size);
        return;
    }
    struct fuse_bufvec range = FUSE_BUFVEC_INIT(size);
    range.buf[0].flags = FUSE_BUF_IS_FD | FUSE_BUF_FD_SEEK;
    range.buf[0].fd = model;
    range.buf[0].pos = (off_t)(number - FIRST_FILE) * part_size + offset;
    fuse_reply_data(request, &range, 0);
}

int main(int argc, char **argv)
{
    static const struct fuse_lowlevel_ops operations = {.init = initialise,
                                                        .getattr = on_getattr,
                                                        .opendir = on_opendir,
                                                        .readdirplus = on_readdirplus,
                                                        .open = on_open,
                                                        .read = on_read};
    model = argc >= 3 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;
    if (model < 0) {
        g_printerr("usage: bare FILE DIR [zeros]\n");
        return 2;
    }
    part_size = lseek(model, 0, SEEK_END) / LAYERS;
    gives_zeros = argc > 3;
    struct fuse_args arguments = FUSE_ARGS_INIT(1, argv);
    struct fuse_session *fuse = fuse_session_new(&arguments, &operations, sizeof operations, NULL);
    bool is_mounted = fuse && fuse_session_mount(fuse, argv[2]) == 0;
    return !is_mounted || fuse_daemonize(false) != 0 || fuse_session_loop(fuse) != 0;
}
