#include "flags.h"

#include <errno.h>
#include <sys/mount.h>

static const struct {
    const char *on;
    const char *off;
    unsigned long flag;
} flags[] = {
    {"ro", "rw", MS_RDONLY},
    {"nosuid", "suid", MS_NOSUID},
    {"nodev", "dev", MS_NODEV},
    {"noexec", "exec", MS_NOEXEC},
    {"nosymfollow", "symfollow", MS_NOSYMFOLLOW},
    {"sync", "async", MS_SYNCHRONOUS},
    {"noatime", NULL, MS_NOATIME},
    {"dirsync", NULL, MS_DIRSYNC},
};

/* The flag that `option` turns on or off, or 0. */
static unsigned long flag_of(const char *option, bool *is_on)
{
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++) {
        *is_on = g_str_equal(option, flags[i].on);
        if (*is_on || g_strcmp0(option, flags[i].off) == 0)
            return flags[i].flag;
    }
    return 0;
}

bool mfs_flags_has(const char *option)
{
    bool is_on;
    return flag_of(option, &is_on) != 0;
}

bool mfs_flags_apply(const char *mount_point, const GPtrArray *options, unsigned long extra,
                     GError **error)
{
    unsigned long wanted = MS_NOSUID | MS_NODEV; /* libfuse's defaults */
    for (guint i = 0; i < options->len; i++) {
        bool is_on;
        unsigned long flag = flag_of(options->pdata[i], &is_on);
        wanted = is_on ? wanted | flag : wanted & ~flag;
    }
    return mount(NULL, mount_point, NULL, MS_REMOUNT | wanted | extra, NULL) == 0 ||
           mfs_fail_errno(error, errno, "cannot change the flags of %s", mount_point);
}
