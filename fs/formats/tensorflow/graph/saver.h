/*
 * The SaveV2 and RestoreV2 nodes that tie a graph to its bundle. Each is a table with a column
 * for each key, or for each slice of one: the key, a slice, a type, and an input or an output.
 */
#pragma once

#include "graph.h"

/* The inputs of such a node. Only SaveV2 has values. */
enum { MFS_TF_SAVER_FILE, MFS_TF_SAVER_KEYS, MFS_TF_SAVER_SLICES, MFS_TF_SAVER_VALUES };

typedef struct {
    MfsTfNode *node;
    bool restores;
    size_t count;
    ProtobufCBinaryData *keys; /* may be changed, and then stored */
    Tf__AttrValue *key_list;
    Tf__AttrValue *slice_list;
    Tf__AttrValue *types;
} MfsTfSaverOp;

bool mfs_tf_node_saves(const Tf__Node *node);
/* Whether it is worth making a body of `function` to look for savers. */
bool mfs_tf_function_has_saver(const Tf__Function *function);
/* The body's MfsTfSaverOps, in its pool, less those that read some other checkpoint. */
GPtrArray *mfs_tf_savers_find(const MfsTfBody *body, GError **error);

/* Which column a use of a RestoreV2 node reads; `count` if it is none of them. */
size_t mfs_tf_saver_column(const MfsTfSaverOp *op, MfsTfUse use);
/* The node that such a use assigns the column to, or NULL if it does something else with it. */
MfsTfNode *mfs_tf_saver_target(MfsTfUse use);

bool mfs_tf_saver_store_keys(MfsPool *pool, const MfsTfSaverOp *op, GError **error);
/* Rewrites the node, its constants and its users without the columns that are `dropped`. */
bool mfs_tf_saver_drop_columns(MfsPool *pool, MfsTfSaverOp *op, const bool *dropped,
                               GError **error);
