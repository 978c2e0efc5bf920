/* ONNX's element types. */
#pragma once

#include "modelfs/model/dtype.h"

typedef struct {
    MfsDtype dtype;
    uint32_t typed_field; /* where a tensor has its values if it has no raw_data */
} MfsOnnxType;

/* An unknown code gives MFS_DTYPE_OPAQUE, and no field. */
MfsOnnxType mfs_onnx_type(uint64_t code);
