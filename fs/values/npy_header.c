#include "modelfs/values/npy.h"

#include "modelfs/base/cursor.h"

#include <inttypes.h>
#include <string.h>

#define REMEDY "; write it with numpy.save"

enum {
    MAGIC_SIZE = sizeof MFS_NPY_MAGIC - 1,
    SHORT_PREFIX = MAGIC_SIZE + 2 + 2, /* version 1 has two bytes for the length */
    LONG_PREFIX = MAGIC_SIZE + 2 + 4,
    ALIGNMENT = 64,
    GROWTH_DIGITS = 21, /* NumPy leaves room for the first dimension to grow to so many */
};

const MfsDtypeInfo *mfs_npy_type(const MfsDtypeInfo *type)
{
    if (type->npy)
        return mfs_dtype_find_npy(type->npy);
    return mfs_dtype_info(type->kind == MFS_KIND_COMPLEX ? MFS_DTYPE_COMPLEX64 : MFS_DTYPE_FLOAT32);
}

GString *mfs_npy_header_render(const MfsDtypeInfo *type, MfsShape shape)
{
    GString *out = g_string_new_len(MFS_NPY_MAGIC "\1\0\0\0", SHORT_PREFIX);
    g_string_append_printf(out, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                           type->block_bytes == 1 ? '|' : '<', type->npy);
    size_t spare = 0;
    for (int i = 0; i < shape.rank; i++) {
        size_t start = out->len;
        g_string_append_printf(out, "%s%" PRIu64, i ? ", " : "", shape.dims[i]);
        if (i == 0)
            spare = GROWTH_DIGITS - (out->len - start);
    }
    g_string_append(out, shape.rank == 1 ? ",), }" : "), }");
    spare += ALIGNMENT - (out->len + spare + 1) % ALIGNMENT;
    g_string_append_printf(out, "%*s\n", (int)spare, "");
    uint16_t length = out->len - SHORT_PREFIX;
    memcpy(out->str + SHORT_PREFIX - sizeof length, &length, sizeof length);
    return out;
}

/* Skips white space, and then `word` if it is next. */
static bool accept(const char **at, const char *word)
{
    *at += strspn(*at, " \t\r\n");
    if (strncmp(*at, word, strlen(word)) != 0)
        return false;
    *at += strlen(word);
    return true;
}

/* Gives the text between a pair of quotes, or NULL. The caller frees it. */
static char *take_string(const char **at)
{
    if (!accept(at, "'") && !accept(at, "\""))
        return NULL;
    const char *start = *at;
    const char *end = strchr(start, start[-1]);
    if (!end)
        return NULL;
    *at = end + 1;
    return g_strndup(start, (size_t)(end - start));
}

static bool malformed(GError **error)
{
    return mfs_refuse(error, "its .npy header is malformed" REMEDY);
}

void mfs_npy_header_set_descr(MfsNpyHeader *header, const char *descr)
{
    g_strlcpy(header->descr, descr, sizeof header->descr);
    header->is_big_endian = descr[0] == '>';
    const char *code = descr + (descr[0] && strchr("<>|=", descr[0]));
    bool is_string = *code == 'S' || *code == 'U';
    header->type = mfs_dtype_find_npy(code);
    if (!header->type)
        header->type = mfs_dtype_info(is_string ? MFS_DTYPE_STRING
                                      : *code   ? MFS_DTYPE_OPAQUE
                                                : MFS_DTYPE_COMPOUND);
    uint64_t number = *code && *code != 'O' ? g_ascii_strtoull(code + 1, NULL, 10) : 0;
    header->width = MIN(number, INT32_MAX) * (*code == 'U' ? 4 : 1);
}

/* Skips the list of a record's fields, up to its closing bracket. */
static bool skip_fields(const char **at)
{
    for (size_t depth = 1; depth > 0;) {
        g_autofree char *name = take_string(at);
        if (name)
            continue;
        if (!**at)
            return false;
        depth += (**at == '[') - (**at == ']');
        (*at)++;
    }
    return true;
}

static bool parse_descr(const char **at, MfsNpyHeader *header, GError **error)
{
    g_autofree char *descr = take_string(at);
    mfs_npy_header_set_descr(header, descr ? descr : "");
    return descr || (accept(at, "[") && skip_fields(at)) || malformed(error);
}

static bool parse_shape(const char **at, MfsNpyHeader *header, GError **error)
{
    if (!accept(at, "("))
        return malformed(error);
    header->rank = 0;
    for (bool may_go_on = true; !accept(at, ")"); may_go_on = accept(at, ",")) {
        if (!may_go_on || !g_ascii_isdigit(**at))
            return malformed(error);
        if (header->rank == MFS_MAX_RANK)
            return mfs_refuse(error, "its rank is past the limit of %d; reshape it", MFS_MAX_RANK);
        char *end;
        header->dims[header->rank] = g_ascii_strtoull(*at, &end, 10);
        if (header->dims[header->rank++] > INT64_MAX)
            return malformed(error);
        *at = end + (*end == 'L'); /* Python 2's long */
    }
    return true;
}

static bool parse_order(const char **at, MfsNpyHeader *header, GError **error)
{
    header->is_fortran = accept(at, "True");
    return header->is_fortran || accept(at, "False") || malformed(error);
}

static const struct {
    const char *key;
    bool (*parse)(const char **at, MfsNpyHeader *header, GError **error);
} fields[] = {{"descr", parse_descr}, {"fortran_order", parse_order}, {"shape", parse_shape}};

static bool parse_dict(const char *at, const char *end, MfsNpyHeader *header, GError **error)
{
    if (!accept(&at, "{"))
        return malformed(error);
    unsigned seen = 0;
    for (bool may_go_on = true; !accept(&at, "}"); may_go_on = accept(&at, ",")) {
        g_autofree char *key = take_string(&at);
        size_t i = 0;
        while (i < G_N_ELEMENTS(fields) && g_strcmp0(key, fields[i].key) != 0)
            i++;
        if (!may_go_on || i == G_N_ELEMENTS(fields) || !accept(&at, ":"))
            return malformed(error);
        if (!fields[i].parse(&at, header, error))
            return false;
        seen |= 1U << i;
    }
    accept(&at, "");
    return (at == end && seen == (1U << G_N_ELEMENTS(fields)) - 1) || malformed(error);
}

static bool parse_text(const char *bytes, size_t length, MfsNpyHeader *header, GError **error)
{
    g_autoptr(GString) text = g_string_new_len(bytes, (gssize)length);
    if (!parse_dict(text->str, text->str + length, header, error))
        return false;
    MfsShape shape = {header->rank, header->dims};
    uint64_t count;
    return (mfs_shape_size(shape, 1, &count, NULL) &&
            mfs_shape_size(shape, header->width, &header->data_size, NULL)) ||
           mfs_refuse(error, "its shape is too large for any file" REMEDY);
}

bool mfs_npy_header_parse(const void *bytes, size_t size, MfsNpyHeader *header, GError **error)
{
    *header = (MfsNpyHeader){0};
    MfsCursor in = mfs_cursor(bytes, size);
    if (memcmp(in.at, MFS_NPY_MAGIC, MIN(size, MAGIC_SIZE)) != 0)
        return mfs_refuse(error, "it is not a .npy file" REMEDY);
    if (size < LONG_PREFIX)
        return true;

    mfs_cursor_take(&in, MAGIC_SIZE);
    unsigned major = mfs_cursor_uint(&in, 1);
    unsigned minor = mfs_cursor_uint(&in, 1);
    if (major < 1 || major > 3 || minor != 0)
        return mfs_refuse(error, "its .npy version %u.%u is unknown" REMEDY, major, minor);
    size_t length = mfs_cursor_uint(&in, major == 1 ? 2 : 4);
    if (length > MFS_NPY_MAX_HEADER_BYTES - LONG_PREFIX)
        return malformed(error);
    const char *dict = (const char *)mfs_cursor_take(&in, length);
    header->data_offset = dict ? size - in.left : 0;
    return !dict || parse_text(dict, length, header, error);
}
