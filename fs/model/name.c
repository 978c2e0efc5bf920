#include "modelfs/model/name.h"

#include "modelfs/base/escape.h"

#include <string.h>

void mfs_name_append(GString *name, const char *component, size_t size)
{
    if (name->len > 0)
        g_string_append_c(name, '/');
    if (size == 0)
        g_string_append_c(name, '%');
    for (size_t i = 0; i < size; i++) {
        if (component[i] == '%' || component[i] == '/' || component[i] == '\0')
            g_string_append_printf(name, "%%%02X", component[i]);
        else
            g_string_append_c(name, component[i]);
    }
}

void mfs_name_append_key(GString *name, const char *key, size_t size, char separator)
{
    for (const char *end; size > 0 && (end = memchr(key, separator, size)); key = end + 1) {
        mfs_name_append(name, key, (size_t)(end - key));
        size -= (size_t)(end - key) + 1;
    }
    mfs_name_append(name, key, size);
}

GString *mfs_name_to_key(const char *name, char separator)
{
    GString *key = g_string_new(NULL);
    for (;;) {
        size_t size = strcspn(name, "/");
        if (size != 1 || *name != '%')
            mfs_unescape_append(key, name, size);
        if (!name[size])
            return key;
        g_string_append_c(key, separator);
        name += size + 1;
    }
}

char *mfs_name_to_text(const char *name)
{
    return g_string_free(mfs_name_to_key(name, '/'), false);
}

bool mfs_name_component_has(const char *name, char byte)
{
    g_autoptr(GString) key = mfs_name_to_key(name, (char)~byte);
    return memchr(key->str, byte, key->len) != NULL;
}

const char *mfs_name_leaf(const char *name)
{
    const char *slash = strrchr(name, '/');
    return slash ? slash + 1 : name;
}

const char *mfs_name_below(const char *name, const char *scope)
{
    size_t size = strlen(scope);
    if (size == 0)
        return name;
    return strncmp(name, scope, size) == 0 && name[size] == '/' ? name + size + 1 : NULL;
}
