/*
 * The objects as a tree. Many edges lead to a weight: its layer's attribute, and the lists of
 * weights that every enclosing model keeps. Its route is the one that goes through its layer.
 */
#pragma once

#include "objects.h"

/* A path repeats the names on its route, so a few long names could fill the memory with copies. */
#define MFS_TF2_MAX_ROUTE_BYTES 4096

typedef struct {
    const MfsTf2Object *from; /* NULL for the root, and for an object that no route reaches */
    const char *edge;
} MfsTf2Route;

typedef struct {
    MfsTf2Route *by_id;
    GPtrArray *order; /* the MfsTf2Objects that are reached, each after the one that leads to it */
} MfsTf2Routes;

/* No route enters an optimizer. */
MfsTf2Routes mfs_tf2_routes_find(const MfsTf2Objects *objects);
void mfs_tf2_routes_clear(MfsTf2Routes *routes);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MfsTf2Routes, mfs_tf2_routes_clear)
