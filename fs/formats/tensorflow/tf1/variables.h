/* The meta graphs of a TF1 model, with each variable tied to its entry in the catalogue. */
#pragma once

#include "../graph/saver.h"
#include "modelfs/model/catalogue.h"

typedef struct {
    Tf__MetaGraph *def;
    MfsTfBody *body;
    GPtrArray *savers;        /* MfsTfSaverOp */
    GPtrArray *variables;     /* MfsTf1Variable */
    GHashTable *shared_names; /* names of storage that are not also those of variables' nodes */
} MfsTf1MetaGraph;

/* A variable's node; for a partitioned variable, one of its slices. */
typedef struct MfsTf1Variable MfsTf1Variable;
struct MfsTf1Variable {
    MfsTf1MetaGraph *meta;
    MfsTfNode *node;
    GPtrArray *owned;        /* its node, and the nodes that initialise and read the variable */
    const char *default_key; /* the key that a new Saver would use */
    const MfsEntry *entry;   /* its tensor; or its folder, if the checkpoint lacks the variable */
    MfsTf1Variable *next;    /* of the same entry */
    bool has_default_key;    /* as opposed to Saver({"other": variable}) */
    bool is_slice;
    bool is_trainable;
    bool is_bookkeeping; /* the global step, or a metric */
    bool is_aliased;     /* another node opens its storage, by shared_name */
    const char *new_key; /* set by an edit, if its nodes are renamed */
};

/* What an entry of the catalogue stands for in the graphs. */
typedef struct {
    MfsTf1Variable *variables; /* linked by `next` */
    const MfsTfNode *reader;   /* a node that restores it to anything else, such as a table */
} MfsTf1Targets;

typedef struct {
    MfsPool *pool;
    void *root;       /* the file's message */
    GPtrArray *metas; /* MfsTf1MetaGraph */
    GHashTable *tensor_by_name;
    GHashTable *folder_by_name;
    GHashTable *targets_by_entry;
} MfsTf1Graphs;

/* `file` is a saved_model.pb or a .meta file. Borrows the catalogue. */
MfsTf1Graphs *mfs_tf1_graphs_load(MfsFile *file, bool is_saved_model, const MfsCatalogue *catalogue,
                                  MfsPoolUse use, GError **error);
void mfs_tf1_graphs_free(MfsTf1Graphs *graphs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsTf1Graphs, mfs_tf1_graphs_free)

/*
 * Adds an empty folder for each variable that the checkpoint lacks: a local variable, or a slot of
 * an optimizer that was made after the Saver. The folder's origin is the name of the node's op.
 */
bool mfs_tf1_graphs_add_unsaved(MfsTf1Graphs *graphs, MfsCatalogue *catalogue, GError **error);

/* The tensor with a raw key, or NULL. */
const MfsEntry *mfs_tf1_graphs_tensor(const MfsTf1Graphs *graphs, const char *key);
/* The same, or else the folder of the unsaved variable that would have that key. */
const MfsEntry *mfs_tf1_graphs_entry(const MfsTf1Graphs *graphs, const char *key);
/* `graphs` may be NULL. */
MfsTf1Targets mfs_tf1_graphs_targets(const MfsTf1Graphs *graphs, const MfsEntry *entry);

/* NULL unless `node` is itself a variable. */
MfsTf1Variable *mfs_tf1_node_variable(const MfsTfNode *node);
/* Calls `visit` for each variable's node with a shared_name, those in functions too. */
typedef bool (*MfsTf1SharerVisitor)(MfsTf1MetaGraph *meta, Tf__Node *node, const char *shared_name,
                                    GError **error);
bool mfs_tf1_meta_graph_visit_sharers(MfsTf1MetaGraph *meta, MfsTf1SharerVisitor visit,
                                      GError **error);
