#include "source.h"

#include "daemon.h"
#include "process.h"

#include <fcntl.h>
#include <string.h>
#include <sys/sysmacros.h>

/* A line of mountinfo is "ID PARENT MAJOR:MINOR ... - TYPE ...", with other spaces escaped. */
static bool is_modelfs(pid_t process, const struct statx *file)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/mountinfo", (int)process);
    g_autofree char *pattern = g_strdup_printf("^\\d+ \\d+ %u:%u .* - fuse\\.modelfs ",
                                               file->stx_dev_major, file->stx_dev_minor);
    g_autofree char *mounts = NULL;
    return g_file_get_contents(path, &mounts, NULL, NULL) &&
           g_regex_match_simple(pattern, mounts, G_REGEX_RAW | G_REGEX_MULTILINE, 0);
}

/* Sends no request to any mount. FUSE's devices have the major number 0. */
static bool is_candidate(const char *link, struct statx *file)
{
    struct stat descriptor; /* the link's mode is that of the descriptor */
    return lstat(link, &descriptor) == 0 && (descriptor.st_mode & (S_IRUSR | S_IWUSR)) == S_IRUSR &&
           statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, file) == 0 &&
           S_ISREG(file->stx_mode) && file->stx_dev_major == 0;
}

/* Our own files are not opened: all of our threads could end up waiting for one another. */
static MfsSource *source_at(const MfsMount *mount, pid_t process, const char *link,
                            const struct statx *file)
{
    if (makedev(file->stx_dev_major, file->stx_dev_minor) != mount->device)
        return is_modelfs(process, file) ? mfs_source_of_path(link) : NULL;
    g_auto(MfsRoute) route = {0};
    return mfs_route_find(mount->router, file->stx_ino, &route, NULL)
               ? mfs_source_of_inode(route.session, file->stx_ino)
               : NULL;
}

MfsSource *mfs_find_source(fuse_req_t request)
{
    const MfsMount *mount = mfs_mount_of(request);
    pid_t process = mfs_router_mode(mount->router) == MFS_MODE_EDIT ? mfs_process_of(request) : 0;
    g_autofree char *folder = g_strdup_printf("/proc/%d/fd", (int)process);
    g_autoptr(GDir) descriptors = process > 0 ? g_dir_open(folder, 0, NULL) : NULL;
    g_autoptr(MfsSource) found = NULL;
    struct statx found_file = {0};
    for (const char *name; descriptors && (name = g_dir_read_name(descriptors));) {
        g_autofree char *link = g_build_filename(folder, name, NULL);
        struct statx file;
        if (!is_candidate(link, &file) || (found && file.stx_ino == found_file.stx_ino &&
                                           file.stx_dev_minor == found_file.stx_dev_minor))
            continue;
        g_autoptr(MfsSource) source = source_at(mount, process, link, &file);
        if (source && found)
            return NULL;
        if (source) {
            found = g_steal_pointer(&source);
            found_file = file;
        }
    }
    return g_steal_pointer(&found);
}
