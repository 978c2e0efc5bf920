/* Presents a stored NumPy array of any type, order and byte order as a tensor. */
#include "modelfs/values/npy.h"

#include "modelfs/base/cursor.h"
#include "modelfs/model/lazy_data.h"

#include <string.h>

enum { MAX_STRING_BYTES = 256 << 20, CODE_POINT_BYTES = 4, REPLACEMENT_CHARACTER = 0xfffd };

/* Strings of one width, padded with NULs: bytes, or code points of four bytes each. */
typedef struct {
    MfsData padded;
    size_t width;
    bool is_unicode;
} Strings;

static void append_string(GString *out, const Strings *strings, const char *element)
{
    g_autoptr(GString) text = g_string_new_len(element, (gssize)strings->width);
    if (strings->is_unicode) {
        g_string_truncate(text, 0);
        for (MfsCursor in = mfs_cursor(element, strings->width); in.left > 0;) {
            gunichar point = mfs_cursor_uint(&in, CODE_POINT_BYTES);
            g_string_append_unichar(text,
                                    g_unichar_validate(point) ? point : REPLACEMENT_CHARACTER);
        }
    }
    size_t size = text->len;
    while (size > 0 && text->str[size - 1] == '\0')
        size--;
    mfs_tensor_append_string(out, text->str, size);
}

static GBytes *render_strings(const void *context, GError **error)
{
    const Strings *strings = context;
    g_autoptr(GBytes) padded = mfs_data_load(&strings->padded, MAX_STRING_BYTES, error);
    if (!padded)
        return NULL;
    GString *out = g_string_new(NULL);
    for (size_t at = 0; at < g_bytes_get_size(padded); at += strings->width)
        append_string(out, strings, (const char *)g_bytes_get_data(padded, NULL) + at);
    return g_string_free_to_bytes(out);
}

static MfsData as_lines(MfsData padded, size_t width, bool is_unicode, MfsArena *arena)
{
    Strings *strings = mfs_arena_alloc(arena, sizeof *strings);
    *strings = (Strings){padded, width, is_unicode};
    return mfs_lazy_data(arena, render_strings, strings);
}

/* A record's fields are not parsed, so its width is what the stored size implies. */
static size_t width_of(const MfsNpyHeader *header, uint64_t stored_size)
{
    uint64_t count = mfs_shape_count((MfsShape){header->rank, header->dims});
    bool is_record = header->type->dtype == MFS_DTYPE_COMPOUND;
    return is_record && count > 0 && stored_size % count == 0 ? stored_size / count : header->width;
}

bool mfs_npy_as_tensor(const MfsNpyHeader *header, const MfsData *stored, MfsArena *arena,
                       MfsTensor *tensor, MfsStrided **view, GError **error)
{
    MfsShape shape = {header->rank, header->dims};
    *tensor = (MfsTensor){header->type->dtype, shape, *stored};
    *view = NULL;
    size_t width = width_of(header, stored->size);
    if (width == 0)
        return true;
    bool is_unicode = strchr(header->descr, 'U') != NULL;
    size_t unit = is_unicode ? CODE_POINT_BYTES : mfs_tensor_swap_unit(tensor->dtype);
    size_t swap = header->is_big_endian ? unit : 0;
    *view = header->is_fortran
                ? mfs_strided_new_fortran(stored, shape, width, swap, error)
                : mfs_strided_new(stored, &(MfsStrides){shape, NULL, 0, width, swap}, error);
    if (!*view)
        return false;
    tensor->data = mfs_strided_data(mfs_arena_own(arena, *view, (GDestroyNotify)mfs_strided_free));
    if (tensor->dtype == MFS_DTYPE_STRING)
        tensor->data = as_lines(tensor->data, width, is_unicode, arena);
    return true;
}
