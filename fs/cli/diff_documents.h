/* How the files under meta/ differ between two models. */
#pragma once

#include "modelfs/formats/format.h"

/* `place`, `a` and `b` are NULL for a document that is only known to differ. */
typedef struct {
    const char *document;
    char *place; /* within JSON */
    char *a;     /* what the first model has there; NULL if nothing */
    char *b;
} MfsDocumentDelta;

/* An array of MfsDocumentDelta. Two formats describe one network differently, so they give none. */
GArray *mfs_diff_documents(const MfsModel *a, const MfsModel *b, GError **error);
