/* What the commands print about a model. Only for a session that one thread has to itself. */
#pragma once

#include "modelfs/tree/session.h"

typedef struct {
    char *path; /* escaped, so safe to print */
    const MfsEntry *entry;
    uint64_t node_id; /* for the tree's own use */
} MfsListed;

/*
 * An array of MfsListed, sorted bytewise by path: the tensors at or below all that `typed` names
 * (see naming.h). "" and "." name the whole tree.
 */
GArray *mfs_summary_tensors(MfsSession *session, const char *typed, GError **error);

typedef struct {
    size_t tensors;
    uint64_t bytes;
    size_t collisions; /* the harmful ones */
    size_t missing;
} MfsSummary;

MfsSummary mfs_summary_counts(MfsSession *session);
/* The lines of /.modelfs/collisions that tell of harm, with `prefix` before each path. */
GString *mfs_summary_harm(MfsSession *session, const char *prefix);

typedef enum { MFS_INFO_TEXT, MFS_INFO_JSON } MfsInfoForm;

/*
 * Appends what `modelfs info` prints; the text is that of /.modelfs/info. `place` is empty, or the
 * model's path in a folder of models, ending in '/'.
 */
void mfs_summary_info(MfsSession *session, MfsInfoForm form, const char *place, GString *out);
