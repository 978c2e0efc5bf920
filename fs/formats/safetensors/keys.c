/* The header's vocabulary: keys as names, and dtype codes. */
#include "safetensors.h"

#include "modelfs/model/name.h"

static const struct {
    const char *code;
    MfsDtype dtype;
} dtypes[] = {
    {"F32", MFS_DTYPE_FLOAT32},
    {"BF16", MFS_DTYPE_BFLOAT16},
    {"F16", MFS_DTYPE_FLOAT16},
    {"F64", MFS_DTYPE_FLOAT64},
    {"BOOL", MFS_DTYPE_BOOL},
    {"I8", MFS_DTYPE_INT8},
    {"I16", MFS_DTYPE_INT16},
    {"I32", MFS_DTYPE_INT32},
    {"I64", MFS_DTYPE_INT64},
    {"U8", MFS_DTYPE_UINT8},
    {"U16", MFS_DTYPE_UINT16},
    {"U32", MFS_DTYPE_UINT32},
    {"U64", MFS_DTYPE_UINT64},
    {"C64", MFS_DTYPE_COMPLEX64},
    {"F8_E4M3", MFS_DTYPE_FLOAT8_E4M3FN},
    {"F8_E4M3FNUZ", MFS_DTYPE_FLOAT8_E4M3FNUZ},
    {"F8_E5M2", MFS_DTYPE_FLOAT8_E5M2},
    {"F8_E5M2FNUZ", MFS_DTYPE_FLOAT8_E5M2FNUZ},
    {"F8_E8M0", MFS_DTYPE_FLOAT8_E8M0FNU},
    {"F6_E2M3", MFS_DTYPE_FLOAT6_E2M3FN},
    {"F6_E3M2", MFS_DTYPE_FLOAT6_E3M2FN},
    {"F4", MFS_DTYPE_FLOAT4_E2M1FN},
};

const char *mfs_safetensors_dtype_code(MfsDtype dtype)
{
    for (size_t i = 0; i < G_N_ELEMENTS(dtypes); i++) {
        if (dtypes[i].dtype == dtype)
            return dtypes[i].code;
    }
    return NULL;
}

unsigned mfs_safetensors_parse_dtype(const MfsJsonValue *code, MfsDtype *dtype)
{
    for (size_t i = 0; i < G_N_ELEMENTS(dtypes); i++) {
        if (mfs_json_equals(code, dtypes[i].code)) {
            *dtype = dtypes[i].dtype;
            const MfsDtypeInfo *type = mfs_dtype_info(*dtype);
            return 8 * type->block_bytes / type->block_elements;
        }
    }
    return 0;
}

bool mfs_safetensors_name(const MfsModel *model, const MfsJsonValue *key, GString *name)
{
    size_t size;
    g_autofree char *text = mfs_json_string(key, &size);
    g_string_truncate(name, 0);
    mfs_name_append_key(name, text, size, mfs_dotted_keys_separator(model));
    return g_utf8_validate(name->str, -1, NULL);
}
