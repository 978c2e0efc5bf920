/* A transfer from within. */
#pragma once

#include "../session_private.h"
#include "modelfs/tree/transfer.h"
#include "modelfs/values/cast.h"
#include "modelfs/values/strided.h"

typedef struct {
    MfsTransferred shown;
    const MfsNode *node;
    MfsCast cast;
    MfsStrided *transposed;
    uint64_t *dims; /* of a transposed tensor */
} MfsTransferItem;

struct MfsTransfer {
    MfsSession *source;
    GPtrArray *items; /* MfsTransferItem, in the tree's order */
};

/* Fails if the source's checksums show, or cannot rule out, damage to one of the tensors. */
bool mfs_transfer_check_undamaged(const MfsTransfer *transfer, GError **error);
/* For a tensor that is written as a new one. Warns if it has scales, and says whether it did. */
bool mfs_transfer_warn_of_scales(const MfsTransfer *transfer, const MfsTransferItem *item);
