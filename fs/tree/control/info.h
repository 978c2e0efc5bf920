/* What `modelfs info` and /.modelfs/info say of a model. It comes from metadata alone. */
#pragma once

#include "../session_private.h"
#include "modelfs/tree/summary.h"

/* Tensors that share their bytes count once in `parameters` and `bytes`. Strings have no bytes. */
typedef struct {
    char *name;
    uint64_t tensors, parameters, bytes;
} MfsInfoTotal;

/* The fields of a row of /.modelfs/signatures. */
enum { MFS_PORT_CALLABLE, MFS_PORT_DIRECTION, MFS_PORT_NAME, MFS_PORT_DTYPE, MFS_PORT_SHAPE };

typedef struct {
    MfsModel *model;
    char *place; /* in a folder of models, or NULL */
    MfsDescription description;
    MfsInfoTotal total;
    GArray *roles, *dtypes, *folders; /* MfsInfoTotal, the most bytes first */
    GPtrArray *inputs, *outputs;      /* of the main callable: an array of fields for each */
    GError *signature_error;
    size_t collisions, missing;
} MfsInfo;

/* Needs `lock`, and releases it while it reads the model's files. */
MfsInfo mfs_info_gather(MfsSession *session, const char *place);
void mfs_info_clear(MfsInfo *info);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MfsInfo, mfs_info_clear)

/* info_write.c. The text fits 80 columns and 23 lines. */
void mfs_info_write_text(const MfsInfo *info, GString *out);
void mfs_info_write_json(const MfsInfo *info, GString *out);
