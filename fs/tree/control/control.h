/* /.modelfs and /.shapes: the files that we make up. All of this needs `lock`. */
#pragma once

#include "../session_private.h"
#include "modelfs/values/view.h"

typedef struct MfsReport {
    const char *filename;
    bool (*write)(MfsSession *session, GString *out, GError **error);
    bool is_live;   /* it changes even when the tree does not */
    bool is_listed; /* so it comes along when a whole tree is copied onto the mount */
} MfsReport;

/* By MfsViewId; NULL for the raw view. */
extern const MfsView *const mfs_views[MFS_VIEW_COUNT];

void mfs_control_build(MfsSession *session);
/* Makes meta/ match the catalogue's documents. */
void mfs_control_bind_documents(MfsSession *session);

/* Whether a node's content is text that we make, rather than bytes of the model. */
bool mfs_control_is_generated(const MfsNode *node);
/* That text as of now. The node owns it. */
GBytes *mfs_control_text(MfsSession *session, MfsNode *node, GError **error);
/* A document with the held edits applied, as the format keeps it. The caller owns it. */
GBytes *mfs_control_render(const MfsSession *session, const MfsDocument *document, GError **error);
