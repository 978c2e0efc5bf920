/*
 * The nodes of a graph, or of one of its functions, linked to each other. An edit marks nodes
 * as renamed or dead, and then applies all the marks at once. Everything lives in a pool.
 */
#pragma once

#include "modelfs/containers/protobuf/unpack.h"

#include <tensorflow.pb-c.h>

typedef struct MfsTfNode MfsTfNode;

typedef struct {
    MfsTfNode *node;
    size_t input; /* which of that node's inputs */
} MfsTfUse;

struct MfsTfNode {
    Tf__Node *def;
    MfsTfNode **sources; /* for each input; NULL for a control input or a function's argument */
    MfsTfUse *uses;      /* of its outputs; control inputs do not count */
    size_t use_count;
    struct MfsTf1Variable *owner;        /* TF1: the variable that the node is or helps */
    const struct MfsTf1Variable *serves; /* TF1: what needs the node; see tf1/usage.c */
    char *new_name;
    bool dead; /* the edit removes the node */
};

/* The nodes of the graph's top level, or of one function. */
typedef struct {
    MfsPool *pool;
    MfsTfNode *nodes;
    size_t count;
    GHashTable *by_name;
    Tf__Graph *graph; /* one of these two is NULL */
    Tf__Function *function;
} MfsTfBody;

MfsTfBody *mfs_tf_body_of_graph(MfsPool *pool, Tf__Graph *graph);
MfsTfBody *mfs_tf_body_of_function(MfsPool *pool, Tf__Function *function);
/* A reference is `name`, `^name`, `name:1` or, in a function, `name:tensors:1`. */
MfsTfNode *mfs_tf_body_find(const MfsTfBody *body, const char *reference);
/* Gives a reference its node's new name. False if the node is dead. */
bool mfs_tf_body_follow(const MfsTfBody *body, char **reference);
/* Renames and drops the marked nodes. Afterwards only mfs_tf_body_follow() may use the body. */
bool mfs_tf_body_apply(MfsTfBody *body, GError **error);
/* Refuses an edit in which something of the given `kind` would refer to a dead node. */
bool mfs_tf_refuse_needed(GError **error, const char *kind, const char *name);

/* A table, owned by `pool`, whose keys are node names and can be found by any reference. */
GHashTable *mfs_tf_node_table_new(MfsPool *pool);
/* Which of its node's outputs a reference names. */
uint64_t mfs_tf_reference_output(const char *reference);

Tf__Graph *mfs_tf_graph_unpack(MfsPool *pool, const Tf__MetaGraph *meta_graph, GError **error);
size_t mfs_tf_graph_function_count(const Tf__Graph *graph);

/* Refuses a name that some version of TensorFlow would not give to a node or a variable. */
bool mfs_tf_check_node_name(const char *name, GError **error);
bool mfs_tf_node_is(const Tf__Node *node, const char *op);
/* NULL past the last input. */
MfsTfNode *mfs_tf_node_source(const MfsTfNode *node, size_t input);
/* An attribute that the node lacks is empty, and must not be changed. */
Tf__AttrValue *mfs_tf_node_attr(MfsPool *pool, const Tf__Node *node, const char *key,
                                GError **error);
bool mfs_tf_node_set_attr(MfsPool *pool, Tf__Node *node, const char *key,
                          const Tf__AttrValue *value, GError **error);
/* Drops the cached shapes of the node's outputs, which TensorFlow then works out again. */
void mfs_tf_node_forget_shapes(Tf__Node *node);
