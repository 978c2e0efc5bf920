#include "modelfs/base/text.h"

#include <string.h>

char *mfs_text_of_bytes(GBytes *bytes)
{
    size_t size;
    const char *text = g_bytes_get_data(bytes, &size);
    return g_strndup(text ? text : "", size);
}

char *mfs_text_base_name(const char *path)
{
    g_autofree char *slashed = g_strdelimit(g_strdup(path), "\\", '/');
    return g_path_get_basename(slashed);
}

bool mfs_text_is_one_of(const char *word, const char *words)
{
    size_t size = strlen(word);
    for (const char *at = words; *at; at += strspn(at, " ")) {
        size_t length = strcspn(at, " ");
        if (length == size && memcmp(at, word, size) == 0)
            return true;
        at += length;
    }
    return false;
}

int mfs_text_compare(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}
