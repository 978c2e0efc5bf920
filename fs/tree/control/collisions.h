/* Names that clash, and the free names that would part them. Needs `lock`. */
#pragma once

#include "../session_private.h"

typedef struct {
    const char *kind;      /* "duplicate" or "layer" */
    const char *harm;      /* NULL if it does none */
    GPtrArray *nodes;      /* MfsNode */
    GPtrArray *components; /* a free one for each node but the first, if that cures harm */
} MfsCollision;

/* An array of MfsCollision. */
GArray *mfs_collisions_find(MfsSession *session);
/* Renames the duplicates that the layout does not show, and adds each MfsChange. Takes `lock`. */
void mfs_collisions_cure_unshown(MfsSession *session, GArray *changes);
/* The lines of /.modelfs/collisions. */
void mfs_collisions_write(MfsSession *session, GString *out, bool with_harmless,
                          const char *prefix);
