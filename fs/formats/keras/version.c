#include "version.h"

#include <glib.h>

MfsKerasVersion mfs_keras_version_parse(const char *text)
{
    char *rest = NULL;
    guint64 major = g_ascii_strtoull(text ? text : "", &rest, 10);
    guint64 minor = *rest == '.' ? g_ascii_strtoull(rest + 1, NULL, 10) : 0;
    return (MfsKerasVersion){(int)MIN(major, INT_MAX), (int)MIN(minor, INT_MAX)};
}

bool mfs_keras_version_is_before(MfsKerasVersion version, int major, int minor)
{
    return version.major > 0 &&
           (version.major < major || (version.major == major && version.minor < minor));
}
