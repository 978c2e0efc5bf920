#include "modelfs/base/head.h"

#include <string.h>

enum { HEAD_SIZE = 4096 };

GBytes *mfs_head_load(MfsFile *file, GError **error)
{
    return mfs_file_load(file, 0, mfs_file_size_up_to(file, HEAD_SIZE), error);
}

bool mfs_head_has_at(GBytes *head, size_t offset, const char *text)
{
    size_t size;
    const char *bytes = g_bytes_get_data(head, &size);
    return size >= offset + strlen(text) && memcmp(bytes + offset, text, strlen(text)) == 0;
}

bool mfs_head_mentions(GBytes *head, const char *text)
{
    size_t size;
    const char *bytes = g_bytes_get_data(head, &size);
    return size > 0 && memmem(bytes, size, text, strlen(text));
}
