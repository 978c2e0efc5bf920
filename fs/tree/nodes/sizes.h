/*
 * The sizes of stored files. Some, such as those of string tensors, take a pass over all the data,
 * which must not happen under `lock`. These functions need `lock`.
 */
#pragma once

#include "../session_private.h"
#include "modelfs/values/view.h"

/* Measures the node with this id; for the root, every tensor. Releases `lock` while it reads. */
void mfs_sizes_measure(MfsSession *session, uint64_t id);
/* Whether mfs_sizes_get() is right for the present model. */
bool mfs_sizes_is_known(const MfsSession *session, const MfsNode *node);
/* The size of a tensor or a plain document as last known, or else 0. Never reads. */
uint64_t mfs_sizes_get(const MfsNode *node);
/* The same for a tensor in a view. */
uint64_t mfs_sizes_get_in_view(const MfsNode *node, const MfsView *view);
