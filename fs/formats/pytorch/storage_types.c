/* How a pickle names a storage, and the type of its elements. */
#include "pytorch.h"

#include "modelfs/base/text.h"

#include <string.h>

static const struct {
    const char *name;
    MfsDtype dtype;
} classes[] = {
    {"FloatStorage", MFS_DTYPE_FLOAT32},
    {"BFloat16Storage", MFS_DTYPE_BFLOAT16},
    {"HalfStorage", MFS_DTYPE_FLOAT16},
    {"DoubleStorage", MFS_DTYPE_FLOAT64},
    {"LongStorage", MFS_DTYPE_INT64},
    {"IntStorage", MFS_DTYPE_INT32},
    {"ShortStorage", MFS_DTYPE_INT16},
    {"CharStorage", MFS_DTYPE_INT8},
    {"ByteStorage", MFS_DTYPE_UINT8},
    {"UntypedStorage", MFS_DTYPE_UINT8},
    {"BoolStorage", MFS_DTYPE_BOOL},
    {"ComplexFloatStorage", MFS_DTYPE_COMPLEX64},
    {"ComplexDoubleStorage", MFS_DTYPE_COMPLEX128},
    {"QInt8Storage", MFS_DTYPE_QINT8},
    {"QInt32Storage", MFS_DTYPE_QINT32},
    {"QUInt8Storage", MFS_DTYPE_QUINT8},
    {"QUInt4x2Storage", MFS_DTYPE_QUINT4X2},
    {"QUInt2x4Storage", MFS_DTYPE_QUINT2X4},
};

/* These came after the classes, and their storages are untyped. */
#define CLASSLESS_DTYPES                                                                           \
    "uint16 uint32 uint64 complex32 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz "    \
    "float8_e8m0fnu float4_e2m1fn_x2 bits8 bits16 bits1x8 bits2x4 bits4x2"

const char *mfs_torch_storage_class(MfsDtype dtype)
{
    for (size_t i = 0; i < G_N_ELEMENTS(classes); i++)
        if (classes[i].dtype == dtype)
            return classes[i].name;
    return NULL;
}

bool mfs_torch_has_dtype(MfsDtype dtype)
{
    return mfs_torch_storage_class(dtype) ||
           mfs_text_is_one_of(mfs_dtype_name(dtype), CLASSLESS_DTYPES);
}

/* The module may be torch, torch.cuda or torch.storage. */
static const char *name_in_torch(const MfsPickleValue *global)
{
    const char *name = mfs_pickle_global(global);
    return g_str_has_prefix(name, "torch.") ? strrchr(name, '.') + 1 : "";
}

MfsDtype mfs_torch_parse_dtype(const MfsPickleValue *global)
{
    const MfsDtypeInfo *type = mfs_dtype_find(name_in_torch(global));
    return type && mfs_torch_has_dtype(type->dtype) ? type->dtype : MFS_DTYPE_OPAQUE;
}

/* ("storage", class, key, device, count), and in a legacy file None or (key, offset, count). */
bool mfs_torch_parse_storage_id(const MfsPickleValue *value, MfsTorchStorageId *id)
{
    const MfsPickleValue *key = mfs_pickle_at(value, 2);
    if (!mfs_pickle_equals(mfs_pickle_at(value, 0), "storage") ||
        !mfs_pickle_is(key, MFS_PICKLE_STRING) || key->count >= sizeof id->key ||
        !mfs_pickle_size(mfs_pickle_at(value, 4), &id->count))
        return false;
    memcpy(id->key, key->bytes, key->count);
    id->key[key->count] = '\0';
    mfs_pickle_size(mfs_pickle_at(mfs_pickle_at(value, 5), 1), &id->view_offset);
    id->dtype = MFS_DTYPE_OPAQUE;
    const char *class_name = name_in_torch(mfs_pickle_at(value, 1));
    for (size_t i = 0; id->dtype == MFS_DTYPE_OPAQUE && i < G_N_ELEMENTS(classes); i++)
        if (g_str_equal(class_name, classes[i].name))
            id->dtype = classes[i].dtype;
    return true;
}
