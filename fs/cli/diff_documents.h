/* How the files under meta/ differ between two models. */
#pragma once

#include "modelfs/formats/format.h"

/* `place`, `a` and `b` are NULL for a document that is only known to differ. */
typedef struct {
    const char *document;
    char *place; /* within JSON */
    char *a;     /* what the first model has there; NULL if nothing */
    char *b;
    const char *model; /* its place in a folder of models; for the caller to set */
} MfsDocumentDelta;

/*
 * An array of MfsDocumentDelta. Two formats describe one network differently, so between them only
 * a Hugging Face config and a graph's vocabularies count. One model may be NULL.
 */
GArray *mfs_diff_documents(const MfsModel *a, const MfsModel *b, GError **error);
