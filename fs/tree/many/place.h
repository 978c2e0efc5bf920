/*
 * A place is a folder or a model, as a mount shows it. The upper bits of an inode number are the
 * index of its place, and a mount of one model has a single place.
 *
 * A place whose inode numbers no longer hold is retired, and a new place takes its name. No place
 * is freed before the router, since the kernel may ask about it at any time.
 */
#pragma once

#include "modelfs/base/scope.h"
#include "modelfs/storage/stamp.h"
#include "modelfs/tree/router.h"

#define MFS_PLACE_SHIFT 36

typedef struct MfsPlace MfsPlace;
struct MfsPlace {
    uint64_t inode_base;
    MfsPlace *parent;
    char *name;
    char *label; /* its path in the mount */
    char *path;  /* on disk: the folder, or the model's main file */
    bool is_model;
    MfsLog *log;
    /* Held while the folder is read from disk or the model opened, and before the router's lock. */
    pthread_mutex_t loading;

    /* Guarded by the router's lock. */
    bool is_retired;
    struct stat state;    /* of `path`, as last seen */
    GHashTable *children; /* of a folder: name -> MfsPlace */
    MfsSession *session;  /* NULL while the model is closed */
    unsigned users;       /* of the session */
    int64_t last_used;
    MfsStamp *stamp;   /* the files that the inode numbers stand for; NULL until first opened */
    size_t node_count; /* of the tree, when it was opened */
};

struct MfsRouter {
    MfsPlace *root;
    MfsSessionOptions options;
    dev_t device;
    pthread_t closer; /* of idle models */
    bool has_closer;

    pthread_mutex_t lock; /* guards what follows; never held while waiting for the disk */
    pthread_cond_t wake_closer;
    bool is_stopping;
    GPtrArray *places; /* by index */
    GQueue open;       /* the places that have a session, the most recently used first */
};

/* What follows needs the router's lock. */

MfsPlace *mfs_place_add(MfsRouter *router, MfsPlace *parent, const char *name, const char *path,
                        bool is_model);
/* Retires all the places below it too. */
void mfs_place_retire(MfsPlace *place);

/* What follows takes that lock itself, or does without. */

void mfs_place_free(MfsPlace *place);
/* An inode number that the router never gave out belongs to the root. */
MfsPlace *mfs_place_of(MfsRouter *router, uint64_t number);
/* Whether `place` is `top` or lies below it. */
bool mfs_place_is_within(const MfsPlace *place, const MfsPlace *top);
bool mfs_place_is_retired(MfsRouter *router, const MfsPlace *place);
/* Reads `state` anew. Gives false if `path` is gone. `changed` may be NULL. */
bool mfs_place_stat(MfsRouter *router, MfsPlace *place, bool *changed);
/* The place's own directory. */
MfsInode mfs_place_describe(MfsRouter *router, const MfsPlace *place);
