/* The rows of /.modelfs/signatures, which signatures.c and traced_calls.c both add to. */
#pragma once

#include "modelfs/containers/protobuf/unpack.h"

#include <tensorflow.pb-c.h>

typedef struct {
    MfsPool *pool;
    GString *out;
    const char *callable;
    const char *direction;
    uint64_t work; /* a small file can name one long list many times over */
} MfsTfSignatureRows;

/* Counts work, and fails once there has been too much. */
bool mfs_tf_rows_charge(MfsTfSignatureRows *rows, uint64_t work, GError **error);
bool mfs_tf_rows_add(MfsTfSignatureRows *rows, const char *name, const char *dtype,
                     const char *shape, GError **error);
/* `shape` is NULL if it is not recorded. */
bool mfs_tf_rows_add_tensor(MfsTfSignatureRows *rows, const char *name, int dtype,
                            const Tf__Shape *shape, GError **error);
/* The ways in which each function of the root object can be called. */
bool mfs_tf_rows_add_traced_calls(MfsTfSignatureRows *rows, const Tf__ObjectGraph *objects,
                                  GError **error);
