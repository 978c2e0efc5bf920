#include "types.h"

#include "fields.h"

#include <glib.h>

#define ROW(code, dtype, field) [code] = {MFS_DTYPE_##dtype, ONNX_TENSOR_##field##_DATA}

/* int32_data holds narrow floats as their bits, and a whole byte of packed elements per number. */
static const MfsOnnxType types[] = {
    [0] = {MFS_DTYPE_OPAQUE},
    ROW(1, FLOAT32, FLOAT),
    ROW(2, UINT8, INT32),
    ROW(3, INT8, INT32),
    ROW(4, UINT16, INT32),
    ROW(5, INT16, INT32),
    ROW(6, INT32, INT32),
    ROW(7, INT64, INT64),
    ROW(8, STRING, STRING),
    ROW(9, BOOL, INT32),
    ROW(10, FLOAT16, INT32),
    ROW(11, FLOAT64, DOUBLE),
    ROW(12, UINT32, UINT64),
    ROW(13, UINT64, UINT64),
    ROW(14, COMPLEX64, FLOAT),
    ROW(15, COMPLEX128, DOUBLE),
    ROW(16, BFLOAT16, INT32),
    ROW(17, FLOAT8_E4M3FN, INT32),
    ROW(18, FLOAT8_E4M3FNUZ, INT32),
    ROW(19, FLOAT8_E5M2, INT32),
    ROW(20, FLOAT8_E5M2FNUZ, INT32),
    ROW(21, UINT4_PACKED, INT32),
    ROW(22, INT4_PACKED, INT32),
    ROW(23, FLOAT4_E2M1FN, INT32),
    ROW(24, FLOAT8_E8M0FNU, INT32),
    ROW(25, UINT2_PACKED, INT32),
    ROW(26, INT2_PACKED, INT32),
};

MfsOnnxType mfs_onnx_type(uint64_t code)
{
    return types[code < G_N_ELEMENTS(types) ? code : 0];
}
