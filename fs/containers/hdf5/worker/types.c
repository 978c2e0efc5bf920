#include "types.h"

#include <string.h>

static const struct {
    MfsDtype dtype;
    size_t exponent_bits;
    size_t mantissa_bits;
} floats[] = {
    {MFS_DTYPE_FLOAT32, 8, 23}, {MFS_DTYPE_FLOAT64, 11, 52},     {MFS_DTYPE_FLOAT16, 5, 10},
    {MFS_DTYPE_BFLOAT16, 8, 7}, {MFS_DTYPE_FLOAT8_E4M3FN, 4, 3}, {MFS_DTYPE_FLOAT8_E5M2, 5, 2},
};

static const MfsDtype signed_integers[] = {
    [1] = MFS_DTYPE_INT8, [2] = MFS_DTYPE_INT16, [4] = MFS_DTYPE_INT32, [8] = MFS_DTYPE_INT64};
static const MfsDtype unsigned_integers[] = {
    [1] = MFS_DTYPE_UINT8, [2] = MFS_DTYPE_UINT16, [4] = MFS_DTYPE_UINT32, [8] = MFS_DTYPE_UINT64};

static void note_byte_order(hid_t type, MfsTypeInfo *info)
{
    H5T_order_t order = H5Tget_order(type);
    if (order == H5T_ORDER_VAX)
        info->dtype = MFS_DTYPE_OPAQUE;
    else if (order == H5T_ORDER_BE && info->dtype != MFS_DTYPE_OPAQUE && info->width > 1)
        info->swap = info->width;
}

static void inspect_integer(hid_t type, bool is_signed, MfsTypeInfo *info)
{
    if (info->width >= G_N_ELEMENTS(signed_integers))
        return;
    info->dtype = (is_signed ? signed_integers : unsigned_integers)[info->width];
    info->is_padded = info->dtype != MFS_DTYPE_OPAQUE && H5Tget_precision(type) != 8 * info->width;
    note_byte_order(type, info);
}

static void inspect_float(hid_t type, MfsTypeInfo *info)
{
    size_t sign_at, exponent_at, exponent_bits, mantissa_at, mantissa_bits;
    if (H5Tget_fields(type, &sign_at, &exponent_at, &exponent_bits, &mantissa_at, &mantissa_bits) <
        0)
        return;
    if (mantissa_at != 0 || exponent_at != mantissa_bits || sign_at != 8 * info->width - 1 ||
        sign_at != exponent_at + exponent_bits)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(floats); i++)
        if (floats[i].exponent_bits == exponent_bits && floats[i].mantissa_bits == mantissa_bits &&
            H5Tget_ebias(type) == ((size_t)1 << (exponent_bits - 1)) - 1)
            info->dtype = floats[i].dtype;
    note_byte_order(type, info);
}

static bool member_is(hid_t type, unsigned index, const char *name)
{
    char *found = H5Tget_member_name(type, index);
    bool is_equal = g_strcmp0(found, name) == 0;
    H5free_memory(found);
    return is_equal;
}

/* h5py stores a bool as an enumeration of FALSE and TRUE. */
static void inspect_enumeration(hid_t type, MfsTypeInfo *info)
{
    g_auto(MfsHid) base = H5Tget_super(type);
    *info = mfs_type_inspect(base);
    info->is_padded = false;
    if (info->width == 1 && H5Tget_nmembers(type) == 2 && member_is(type, 0, "FALSE") &&
        member_is(type, 1, "TRUE"))
        info->dtype = MFS_DTYPE_BOOL;
}

static void inspect_complex(hid_t part_type, MfsTypeInfo *info)
{
    MfsTypeInfo part = mfs_type_inspect(part_type);
    if (info->width != 2 * part.width)
        return;
    if (part.dtype == MFS_DTYPE_FLOAT32 || part.dtype == MFS_DTYPE_FLOAT64) {
        info->dtype = part.dtype == MFS_DTYPE_FLOAT32 ? MFS_DTYPE_COMPLEX64 : MFS_DTYPE_COMPLEX128;
        info->swap = part.swap;
    }
}

static void inherit(hid_t part_type, MfsTypeInfo *info)
{
    MfsTypeInfo part = mfs_type_inspect(part_type);
    info->is_variable |= part.is_variable;
    info->holds_references |= part.holds_references;
}

/* h5py stores a complex number as a compound of r and i. */
static void inspect_compound(hid_t type, MfsTypeInfo *info)
{
    info->dtype = MFS_DTYPE_COMPOUND;
    int count = H5Tget_nmembers(type);
    for (int i = 0; i < count; i++) {
        g_auto(MfsHid) member = H5Tget_member_type(type, (unsigned)i);
        inherit(member, info);
    }
    if (count != 2 || !member_is(type, 0, "r") || !member_is(type, 1, "i"))
        return;
    g_auto(MfsHid) real = H5Tget_member_type(type, 0);
    g_auto(MfsHid) imaginary = H5Tget_member_type(type, 1);
    if (H5Tequal(real, imaginary) > 0 && H5Tget_member_offset(type, 0) == 0)
        inspect_complex(real, info);
}

static void inspect_derived(hid_t type, H5T_class_t class, MfsTypeInfo *info)
{
    g_auto(MfsHid) base = H5Tget_super(type);
    info->is_variable = class == H5T_VLEN;
    if (class == H5T_VLEN || class == H5T_ARRAY)
        inherit(base, info);
    else
        inspect_complex(base, info);
}

MfsTypeInfo mfs_type_inspect(hid_t type)
{
    MfsTypeInfo info = {.dtype = MFS_DTYPE_OPAQUE, .width = H5Tget_size(type)};
    H5T_class_t class = H5Tget_class(type);
    switch (class) {
    case H5T_INTEGER:
    case H5T_BITFIELD:
        inspect_integer(type, class == H5T_INTEGER && H5Tget_sign(type) == H5T_SGN_2, &info);
        break;
    case H5T_FLOAT:
        inspect_float(type, &info);
        break;
    case H5T_ENUM:
        inspect_enumeration(type, &info);
        break;
    case H5T_COMPOUND:
        inspect_compound(type, &info);
        break;
    case H5T_STRING:
        info.dtype = MFS_DTYPE_STRING;
        info.is_variable = H5Tis_variable_str(type) > 0;
        break;
    case H5T_REFERENCE: /* the larger kind, from version 1.12 on, holds pointers */
        info.holds_references = true;
        info.is_variable = info.width > sizeof(hdset_reg_ref_t);
        break;
#if H5_VERSION_GE(2, 0, 0)
    case H5T_COMPLEX:
#endif
    case H5T_VLEN:
    case H5T_ARRAY:
        inspect_derived(type, class, &info);
        break;
    default:
        break;
    }
    return info;
}

hid_t mfs_type_for_transfer(hid_t type, const MfsTypeInfo *info)
{
    hid_t copy = H5Tcopy(type);
    if (info->is_padded) {
        H5Tset_offset(copy, 0);
        H5Tset_precision(copy, 8 * info->width);
        H5Tset_size(copy, info->width);
    }
    return copy;
}

static hid_t new_integer(size_t width, H5T_sign_t sign)
{
    hid_t type = H5Tcopy(H5T_STD_I64LE);
    H5Tset_size(type, width);
    H5Tset_sign(type, sign);
    return type;
}

static hid_t new_float(size_t exponent_bits, size_t mantissa_bits)
{
    size_t sign_at = exponent_bits + mantissa_bits;
    hid_t type = H5Tcopy(H5T_IEEE_F64LE);
    H5Tset_fields(type, sign_at, mantissa_bits, exponent_bits, 0, mantissa_bits);
    H5Tset_size(type, (sign_at + 1) / 8);
    H5Tset_ebias(type, ((size_t)1 << (exponent_bits - 1)) - 1);
    return type;
}

static hid_t new_bool(void)
{
    hid_t type = H5Tenum_create(H5T_STD_I8LE);
    H5Tenum_insert(type, "FALSE", &(int8_t){0});
    H5Tenum_insert(type, "TRUE", &(int8_t){1});
    return type;
}

static hid_t new_complex(hid_t part)
{
    hid_t type = H5Tcreate(H5T_COMPOUND, 2 * H5Tget_size(part));
    H5Tinsert(type, "r", 0, part);
    H5Tinsert(type, "i", H5Tget_size(part), part);
    return type;
}

hid_t mfs_type_new(MfsDtype dtype)
{
    size_t width = mfs_dtype_width(dtype);
    if (dtype == MFS_DTYPE_BOOL)
        return new_bool();
    if (dtype == MFS_DTYPE_COMPLEX64 || dtype == MFS_DTYPE_COMPLEX128)
        return new_complex(dtype == MFS_DTYPE_COMPLEX64 ? H5T_IEEE_F32LE : H5T_IEEE_F64LE);
    for (size_t i = 0; i < G_N_ELEMENTS(floats); i++)
        if (floats[i].dtype == dtype)
            return new_float(floats[i].exponent_bits, floats[i].mantissa_bits);
    if (width == 0 || width >= G_N_ELEMENTS(signed_integers))
        return H5I_INVALID_HID;
    return new_integer(width, signed_integers[width] == dtype ? H5T_SGN_2 : H5T_SGN_NONE);
}

MfsStringType mfs_string_type(hid_t type)
{
    return (MfsStringType){H5Tget_size(type), H5Tis_variable_str(type) > 0, H5Tget_strpad(type)};
}

const char *mfs_string_at(const MfsStringType *type, const void *element, size_t *size)
{
    const char *text = element;
    if (type->is_variable) {
        memcpy(&text, element, sizeof text);
        text = text ? text : "";
        *size = strlen(text);
        return text;
    }
    *size = type->padding == H5T_STR_NULLTERM ? strnlen(text, type->width) : type->width;
    char pad = type->padding == H5T_STR_SPACEPAD ? ' ' : '\0';
    while (*size && (text[*size - 1] == pad || !text[*size - 1]))
        --*size;
    return text;
}

void mfs_type_reclaim(hid_t type, hid_t space, void *elements)
{
#if H5_VERSION_GE(1, 12, 0)
    H5Treclaim(type, space, H5P_DEFAULT, elements);
#else
    H5Dvlen_reclaim(type, space, H5P_DEFAULT, elements);
#endif
}
