/* The graph of an image's objects, as the worker describes them. It may have cycles. */
#pragma once

#include "internal.h"

typedef struct MfsHdf5Object MfsHdf5Object;

typedef struct {
    const char *name;
    MfsHdf5Record kind;
    union {
        MfsHdf5Object *object; /* of a hard link */
        const char *text;      /* the target of any other */
    };
} MfsHdf5Edge;

struct MfsHdf5Object {
    uint64_t address;
    MfsHdf5Kind kind;
    bool has_attributes;
    bool holds_references;
    bool has_one_link;
    bool is_broken;
    MfsTensor tensor;
    guint first_edge;
    guint edge_count;
    const MfsHdf5Node *node; /* free for the caller's use */
};

/* All but the edges' names, which go with the survey, is owned by the container. */
typedef struct {
    GPtrArray *objects; /* the root is first */
    GArray *edges;
    GStringChunk *names;
} MfsHdf5Survey;

/* Clear the survey in any case. */
bool mfs_hdf5_survey(MfsHdf5 *hdf5, MfsHdf5Survey *survey, GError **error);
void mfs_hdf5_survey_clear(MfsHdf5Survey *survey);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MfsHdf5Survey, mfs_hdf5_survey_clear)
