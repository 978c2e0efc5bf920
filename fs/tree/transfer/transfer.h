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
