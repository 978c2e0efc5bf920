/* The tree as a data structure. It knows nothing of edits or locks. */
#pragma once

#include "filename.h"
#include "modelfs/model/catalogue.h"

typedef enum {
    /* The model's own. */
    MFS_NODE_FOLDER,
    MFS_NODE_TENSOR,
    MFS_NODE_LINK,
    /* Made up by modelfs. */
    MFS_NODE_CONTROL, /* /.modelfs, or a folder of it */
    MFS_NODE_VIEW,    /* stands for the root in another view */
    MFS_NODE_REPORT,
    MFS_NODE_DOCUMENT,
    /* Files that the user is writing. */
    MFS_NODE_SCRATCH,    /* a tool's temporary file, to be renamed into place */
    MFS_NODE_NEW_TENSOR, /* a .npy file that is to become a tensor */
} MfsNodeKind;

typedef enum {
    MFS_VIEW_RAW,
    MFS_VIEW_NPY,
    MFS_VIEW_STATS,
    MFS_VIEW_TEXT,
    MFS_VIEW_PNG,
    MFS_VIEW_COUNT
} MfsViewId;

/* What few nodes need. */
typedef struct {
    uint64_t first_link;      /* the id of the node whose st_ino a hard link shares */
    uint64_t original_folder; /* the id of the node's folder before its first move */
    char *original_filename;
    uint64_t target; /* the id of the last node on a symlink's way, and the rest of the way */
    char *target_rest;
    const struct MfsReport *report;
    const MfsDocument *document;
    GBytes *text;       /* of the report or document, as of `text_epoch` */
    GError *text_error; /* why there is no `text` */
    uint64_t text_epoch;
    bool is_measured; /* see sizes.h */
    uint64_t measured_size;
    uint64_t measured_at_commit;
    unsigned truncating_handles; /* those open with O_TRUNC */
    uint64_t draft_size;         /* what the latest of them has written */
    MfsFile *scratch;
    bool was_opened_to_write;
    uint64_t opened_size; /* under `edit`, where a file can outlive its entry */
    uint64_t version;     /* counts the times that its content was replaced */
    struct timespec mtime;
} MfsNodeExtra;

/* A model can have millions of nodes, so this is kept small. */
typedef struct MfsNode MfsNode;
struct MfsNode {
    uint64_t id;
    MfsNodeKind kind : 8;
    MfsViewId view : 8; /* that an MFS_NODE_VIEW leads to, or that a user's file shows in */
    bool hidden;        /* by weights_only: it has a name, and moves with its folder, but no path */
    unsigned references;
    MfsNode *parent; /* NULL for the root, and once removed */
    MfsNode *first_child;
    MfsNode *next, *previous;                   /* a ring of siblings */
    MfsNode *next_namesake, *previous_namesake; /* a ring of duplicates, or of itself */
    char *component;
    char *filename;        /* NULL until it is named */
    const MfsEntry *entry; /* a folder need not have one */
    MfsNodeExtra *extra;
    char first_component[]; /* holds `component` until the node moves */
};

typedef struct {
    MfsNode *root;
    GPtrArray *by_id; /* NULL where a node was freed: no id is used twice */
    GHashTable *by_filename;
    GHashTable *by_component; /* the first of each ring of namesakes */
} MfsTree;

void mfs_tree_init(MfsTree *tree);
void mfs_tree_clear(MfsTree *tree);

MfsNode *mfs_tree_node(const MfsTree *tree, uint64_t id);
MfsNode *mfs_tree_child(const MfsTree *tree, const MfsNode *folder, const char *filename);
/* The first child with this component among the folders, or among the rest. */
MfsNode *mfs_tree_namesake(const MfsTree *tree, const MfsNode *folder, const char *component,
                           bool is_folder);
/* Follows file names, and no symlinks. */
MfsNode *mfs_tree_find(const MfsTree *tree, const char *path);

/* A new last child of `folder`, which cannot be found by file name until it is given one. */
MfsNode *mfs_tree_add(MfsTree *tree, MfsNode *folder, MfsNodeKind kind, const char *component);
void mfs_tree_set_filename(MfsTree *tree, MfsNode *node, const char *filename);
/* Both at once. `component` is NULL for what has no name in the model. */
MfsNode *mfs_tree_add_named(MfsTree *tree, MfsNode *folder, MfsNodeKind kind, const char *component,
                            const char *filename);
void mfs_tree_move(MfsTree *tree, MfsNode *node, MfsNode *folder, const char *component,
                   const char *filename);
/* `node` must have no children. It is freed with its last reference. */
void mfs_tree_remove(MfsTree *tree, MfsNode *node);
void mfs_tree_unref(MfsTree *tree, MfsNode *node);

MfsNodeExtra *mfs_node_extra(MfsNode *node);
bool mfs_node_is_folder(const MfsNode *node);
bool mfs_node_is_shown_tensor(const MfsNode *node);
bool mfs_node_is_of_model(const MfsNode *node);
bool mfs_node_is_attached(const MfsNode *node);
/* Whether `node` is `folder` or lies below it. */
bool mfs_node_holds(const MfsNode *folder, const MfsNode *node);
/* The caller frees these. The root's are empty. */
char *mfs_node_path(const MfsNode *node);
char *mfs_node_name(const MfsNode *node);
/* What they would be for a child of `folder`. */
char *mfs_node_path_below(const MfsNode *folder, const char *filename);
char *mfs_node_name_below(const MfsNode *folder, const char *component);

MfsNode *mfs_node_next_sibling(const MfsNode *node);
/* The node after `node` at or below `top`, parents before children; NULL at the end. */
MfsNode *mfs_node_walk(const MfsNode *top, const MfsNode *node);
