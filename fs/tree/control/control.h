/* /.modelfs and /.shapes: the files that modelfs generates. All of this needs `lock`. */
#pragma once

#include "../session_private.h"
#include "modelfs/values/view.h"

typedef struct MfsReport {
    const char *filename;
    /* Called with `lock`, which it may release for a while. */
    bool (*write)(MfsSession *session, GString *out, GError **error);
    /* In place of `write`, for a report that reads the model's files. Called without `lock`. */
    bool (*write_unlocked)(const MfsModel *model, GString *out, GError **error);
    bool needs_sizes; /* of all tensors */
    bool is_live;     /* it changes even when the tree does not */
    bool is_listed;   /* so it comes along when a whole tree is copied onto the mount */
} MfsReport;

/* By MfsViewId; NULL for the raw view. */
extern const MfsView *const mfs_views[MFS_VIEW_COUNT];

void mfs_control_build(MfsSession *session);
/* Makes meta/ match the catalogue's documents. */
void mfs_control_bind_documents(MfsSession *session);

/* Whether a node's content is text that we make, rather than bytes of the model. */
bool mfs_control_is_generated(const MfsNode *node);
/* Brings that text up to date. Releases `lock` while it reads the model, so `node` may be freed. */
void mfs_control_refresh(MfsSession *session, MfsNode *node);
/* The text as of the last refresh. The node owns it. */
GBytes *mfs_control_text(const MfsNode *node, GError **error);
/* A document with the held edits applied, as the format keeps it. The caller owns it. */
GBytes *mfs_control_render(const MfsSession *session, const MfsDocument *document, GError **error);
