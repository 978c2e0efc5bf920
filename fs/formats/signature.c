#include "modelfs/formats/format.h"

#include "modelfs/base/escape.h"

#include <string.h>

void mfs_signature_append_length(GString *shape, int64_t length)
{
    if (shape->len > 1)
        g_string_append_c(shape, ',');
    if (length < 0)
        g_string_append_c(shape, '?');
    else
        g_string_append_printf(shape, "%" G_GINT64_FORMAT, length);
}

void mfs_signature_append(GString *out, const char *callable, const char *direction,
                          const char *name, const char *dtype, const char *shape)
{
    const char *fields[] = {callable, direction, name, dtype, shape};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        mfs_escape_append(out, fields[i], strlen(fields[i]), "");
        g_string_append_c(out, i + 1 < G_N_ELEMENTS(fields) ? '\t' : '\n');
    }
}
