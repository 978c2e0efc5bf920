/* The meta graphs of a TF1 model, with each of their variables tied to a tensor of the catalogue.
 */
#pragma once

#include "../graph/saver.h"
#include "modelfs/model/catalogue.h"

typedef struct {
    Tf__MetaGraph *def;
    MfsBody *body;
    GPtrArray *savers;        /* MfsSaverOp */
    GPtrArray *variables;     /* MfsVariable */
    GHashTable *shared_names; /* names of storage that are not also those of variables' nodes */
} MfsMetaGraph;

/* A variable's node; for a partitioned variable, one of its slices. */
typedef struct MfsVariable MfsVariable;
struct MfsVariable {
    MfsMetaGraph *meta;
    MfsGraphNode *node;
    GPtrArray *owned;        /* its node, and those below that initialise and read it */
    const char *default_key; /* what a new Saver would call it */
    const MfsEntry *entry;   /* NULL if it is not saved */
    MfsVariable *next;       /* of the same entry */
    bool has_default_key;    /* as opposed to Saver({"other": variable}) */
    bool is_slice;
    bool is_trainable;
    bool is_bookkeeping; /* the global step, or a metric */
    bool is_aliased;     /* another node opens its storage, by shared_name */
    const char *new_key; /* set by an edit, if its nodes are renamed */
};

/* How a graph restores a tensor. */
typedef struct {
    MfsVariable *variables;     /* linked by `next` */
    const MfsGraphNode *reader; /* a node that restores it to anything else, such as a table */
} MfsTies;

typedef struct {
    MfsPool *pool;
    void *root;       /* the file's message */
    GPtrArray *metas; /* MfsMetaGraph */
    GHashTable *entry_by_name;
    GHashTable *ties_by_entry;
} MfsGraphs;

/* `file` is a saved_model.pb or a .meta file. Borrows the catalogue. */
MfsGraphs *mfs_graphs_load(MfsFile *file, bool is_saved_model, const MfsCatalogue *catalogue,
                           MfsPoolUse use, GError **error);
void mfs_graphs_free(MfsGraphs *graphs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsGraphs, mfs_graphs_free)

/* The tensor with a raw key, or NULL. */
const MfsEntry *mfs_graphs_entry(const MfsGraphs *graphs, const char *key);
/* `graphs` may be NULL. */
MfsTies mfs_graphs_ties(const MfsGraphs *graphs, const MfsEntry *entry);

/* NULL unless `node` is itself a variable. */
MfsVariable *mfs_node_variable(const MfsGraphNode *node);
/* Calls `visit` for each variable's node with a shared_name, those in functions too. */
typedef bool (*MfsSharerVisitor)(MfsMetaGraph *meta, Tf__Node *node, const char *shared_name,
                                 GError **error);
bool mfs_meta_graph_visit_sharers(MfsMetaGraph *meta, MfsSharerVisitor visit, GError **error);
