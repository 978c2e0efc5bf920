/* Stores a finished file as the new content of a tensor or a document. Needs `editing`. */
#pragma once

#include "../nodes/node_view.h"
#include "modelfs/tree/source.h"

#define MFS_NEW_TENSOR_NEEDS                                                                       \
    "a new tensor needs a type and a shape; cp it from a mount, or save it under a free name as "  \
    "/.modelfs/npy/PATH.npy"

/* A node's content before a draft was stored. Restored if a later write on that handle fails. */
typedef struct {
    bool valid;
    bool added;     /* there was no tensor */
    MfsData values; /* has no file if the values were the model's own */
    GBytes *text;
    uint64_t commits;
} MfsPreviousContent;

bool mfs_store_check_writable(MfsSession *session, MfsNodeView item, GError **error);
/* Refuses what cannot be a piece of this content, so that the write fails and not the close. */
bool mfs_store_check_piece(MfsSession *session, MfsNodeView item, uint64_t offset,
                           const void *bytes, size_t size, GError **error);
/* `content` may be kept, so it must not shrink unless mfs_store_retract() is called. `source` may
 * be NULL. */
bool mfs_store(MfsSession *session, MfsNodeView item, MfsFile *content, const MfsSource *source,
               GError **error);

void mfs_store_remember(const MfsSession *session, MfsNodeView item, MfsPreviousContent *previous);
/* Restores `previous`, unless there has been a commit since. */
void mfs_store_retract(MfsSession *session, MfsNodeView item, MfsPreviousContent *previous);
void mfs_previous_content_clear(MfsPreviousContent *previous);
