/* An attribute's value as text. */
#include "attributes.h"

#include "modelfs/base/json.h"
#include "modelfs/base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void render_array(GString *out, hid_t type, MfsShape shape, const char *elements);

static void render_hex(GString *out, const char *bytes, size_t size)
{
    g_string_append(out, "0x");
    for (size_t i = 0; i < size; i++)
        g_string_append_printf(out, "%02x", (unsigned char)bytes[i]);
}

static void render_number(GString *out, hid_t type, const char *element)
{
    union {
        int64_t integer;
        uint64_t natural;
        double real;
        char bytes[32];
    } value;
    size_t width = H5Tget_size(type);
    bool is_real = H5Tget_class(type) == H5T_FLOAT;
    bool is_signed = !is_real && H5Tget_sign(type) == H5T_SGN_2;
    hid_t wide = is_real ? H5T_NATIVE_DOUBLE : is_signed ? H5T_NATIVE_INT64 : H5T_NATIVE_UINT64;
    memcpy(value.bytes, element, MIN(width, sizeof value));
    if (width > sizeof value || H5Tconvert(type, wide, 1, &value, NULL, H5P_DEFAULT) < 0)
        render_hex(out, element, width);
    else if (is_real)
        mfs_text_append_real(out, value.real, width <= sizeof(float));
    else if (is_signed)
        g_string_append_printf(out, "%" PRId64, value.integer);
    else
        g_string_append_printf(out, "%" PRIu64, value.natural);
}

static void render_string(GString *out, hid_t type, const char *element)
{
    MfsStringType string = mfs_string_type(type);
    size_t size;
    const char *text = mfs_string_at(&string, element, &size);
    mfs_json_append_string(out, text, size);
}

static void render_enumeration(GString *out, hid_t type, const char *element)
{
    char name[256] = "";
    g_auto(MfsHid) base = H5Tget_super(type);
    if (H5Tenum_nameof(type, element, name, sizeof name - 1) >= 0)
        g_string_append(out, name);
    else
        render_number(out, base, element);
}

static void render_compound(GString *out, hid_t type, const char *element)
{
    g_string_append_c(out, '{');
    for (int i = 0, count = H5Tget_nmembers(type); i < count; i++) {
        char *name = H5Tget_member_name(type, (unsigned)i);
        g_string_append(out, i ? ", " : "");
        mfs_json_append_string(out, name ? name : "", name ? strlen(name) : 0);
        g_string_append(out, ": ");
        H5free_memory(name);
        g_auto(MfsHid) member = H5Tget_member_type(type, (unsigned)i);
        render_array(out, member, (MfsShape){0}, element + H5Tget_member_offset(type, (unsigned)i));
    }
    g_string_append_c(out, '}');
}

static void render_sequence(GString *out, hid_t type, const char *element)
{
    g_auto(MfsHid) base = H5Tget_super(type);
    hvl_t items = {H5Tget_size(type) / MAX(H5Tget_size(base), 1), (void *)element};
    if (H5Tget_class(type) == H5T_VLEN)
        memcpy(&items, element, sizeof items);
    render_array(out, base, (MfsShape){1, &(uint64_t){items.len}}, items.p);
}

static void render_element(GString *out, hid_t type, const char *element)
{
    switch (H5Tget_class(type)) {
    case H5T_INTEGER:
    case H5T_FLOAT:
        render_number(out, type, element);
        break;
    case H5T_STRING:
        render_string(out, type, element);
        break;
    case H5T_ENUM:
        render_enumeration(out, type, element);
        break;
    case H5T_COMPOUND:
        render_compound(out, type, element);
        break;
    case H5T_ARRAY:
    case H5T_VLEN:
        render_sequence(out, type, element);
        break;
    case H5T_REFERENCE: /* an address, which would differ between equal files */
        g_string_append(out, "(reference)");
        break;
    default:
        render_hex(out, element, H5Tget_size(type));
    }
}

static void render_array(GString *out, hid_t type, MfsShape shape, const char *elements)
{
    if (shape.rank == 0) {
        render_element(out, type, elements);
        mfs_worker_step(0);
        return;
    }
    MfsShape row = {shape.rank - 1, shape.dims + 1};
    uint64_t row_size = 0;
    mfs_shape_size(row, H5Tget_size(type), &row_size, NULL);
    g_string_append_c(out, '[');
    for (uint64_t i = 0; row_size && i < shape.dims[0] && out->len <= MFS_MAX_JSON_BYTES; i++) {
        g_string_append(out, i ? ", " : "");
        render_array(out, type, row, elements + i * row_size);
    }
    g_string_append_c(out, ']');
}

bool mfs_attribute_render(MfsAttribute *attribute, GString *out, GError **error)
{
    uint64_t dims[MFS_MAX_RANK];
    MfsShape shape;
    if (!mfs_space_shape(attribute->space, dims, &shape, error) ||
        !mfs_attribute_load(attribute, error))
        return false;
    if (shape.rank == MFS_RANK_NULL) {
        g_string_append(out, "null");
    } else if (shape.rank == 0 && attribute->info.dtype == MFS_DTYPE_STRING) {
        MfsStringType type = mfs_string_type(attribute->type);
        size_t size;
        const char *text = mfs_string_at(&type, attribute->elements, &size);
        g_string_append_len(out, text, (gssize)size);
    } else {
        render_array(out, attribute->type, shape, attribute->elements);
    }
    mfs_library_forget_error();
    return true;
}
