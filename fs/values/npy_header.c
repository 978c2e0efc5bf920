#include "npy_header.h"

#include "modelfs/base/cursor.h"

#include <inttypes.h>
#include <string.h>

#define MAGIC "\x93NUMPY"
#define REMEDY "; write it with numpy.save"

enum {
    MAGIC_SIZE = sizeof MAGIC - 1,
    SHORT_PREFIX = MAGIC_SIZE + 2 + 2, /* version 1 has two bytes for the length */
    LONG_PREFIX = MAGIC_SIZE + 2 + 4,
    ALIGNMENT = 64,
    GROWTH_DIGITS = 21, /* NumPy leaves room for the first dimension to grow to so many */
    LONGEST_DICT = 1 << 16,
};

const MfsDtypeInfo *mfs_npy_type(const MfsDtypeInfo *type)
{
    if (type->npy)
        return mfs_dtype_find_npy(type->npy);
    return mfs_dtype_info(type->kind == MFS_KIND_COMPLEX ? MFS_DTYPE_COMPLEX64 : MFS_DTYPE_FLOAT32);
}

GString *mfs_npy_header_render(const MfsDtypeInfo *type, MfsShape shape)
{
    GString *out = g_string_new_len(MAGIC "\1\0\0\0", SHORT_PREFIX);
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

static bool parse_descr(const char **at, MfsNpyHeader *header, GError **error)
{
    g_autofree char *descr = take_string(at);
    if (!descr)
        return mfs_refuse(error, "it holds records; save a plain array of numbers");
    header->is_big_endian = descr[0] == '>';
    header->type = mfs_dtype_find_npy(descr + (descr[0] && strchr("<>|=", descr[0])));
    return header->type ||
           mfs_refuse(error,
                      "its dtype '%s' is not one of NumPy's own numbers; convert it with astype "
                      "(to float32, for bfloat16 and float8)",
                      descr);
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

static bool read_dict(MfsFile *npy, size_t offset, size_t length, MfsNpyHeader *header,
                      GError **error)
{
    g_autoptr(GBytes) dict = mfs_file_load(npy, offset, length, error);
    if (!dict)
        return false;
    const char *text = length ? g_bytes_get_data(dict, NULL) : "";
    if (!parse_dict(text, text + length, header, error))
        return false;
    header->data_offset = offset + length;
    MfsShape shape = {header->rank, header->dims};
    return mfs_shape_size(shape, header->type->block_bytes, &header->data_size, NULL) ||
           mfs_refuse(error, "its shape is too large for any file" REMEDY);
}

bool mfs_npy_header_read(MfsFile *npy, MfsNpyHeader *header, GError **error)
{
    *header = (MfsNpyHeader){0};
    uint64_t file_size = mfs_file_size(npy);
    uint8_t prefix[LONG_PREFIX];
    size_t size = MIN(file_size, sizeof prefix);
    if (!mfs_file_read(npy, 0, prefix, size, error))
        return false;
    if (memcmp(prefix, MAGIC, MIN(size, MAGIC_SIZE)) != 0)
        return mfs_refuse(error, "it is not a .npy file" REMEDY);
    if (size < sizeof prefix)
        return true;

    int version = prefix[MAGIC_SIZE];
    if (version < 1 || version > 3 || prefix[MAGIC_SIZE + 1] != 0)
        return mfs_refuse(error, "its .npy version %d.%d is unknown" REMEDY, version,
                          prefix[MAGIC_SIZE + 1]);
    size_t offset = version == 1 ? SHORT_PREFIX : LONG_PREFIX;
    MfsCursor cursor = mfs_cursor(prefix + MAGIC_SIZE + 2, offset - MAGIC_SIZE - 2);
    size_t length = mfs_cursor_uint(&cursor, cursor.left);
    if (length > LONGEST_DICT)
        return malformed(error);
    return file_size < offset + length || read_dict(npy, offset, length, header, error);
}
