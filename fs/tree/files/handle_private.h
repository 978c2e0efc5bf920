#pragma once

#include "snapshot.h"
#include "store.h"

/* Guarded by `editing`; `file` by both locks. */
typedef struct {
    MfsFile *file;    /* made at the first write */
    bool from_empty;  /* opened with O_TRUNC, so it owes nothing to the old content */
    bool dirty;       /* written since it was last taken */
    bool taken;       /* at least once */
    uint64_t version; /* of the node, when the draft last agreed with it */
    GError *spoiled;  /* a write has failed, so whatever is there is not what was meant */
    GError *refusal;  /* why it was not taken, if nothing has been written since */
    MfsFormer former;
} MfsDraft;

struct MfsHandle {
    MfsSession *session;
    MfsNodeView spot;
    MfsContent content;
    uint64_t size;
    bool writable;
    /* Guarded by `lock`. */
    MfsSnapshot *snapshot;
    uint64_t epoch;
    MfsDraft draft;
};

/* What the handle reads now: its draft, or the node's content. Takes `lock`. */
MfsSnapshot *mfs_handle_snapshot(MfsHandle *handle, GError **error);
/* Puts "`doing` PATH: " in front of `error`. Takes `lock`. */
bool mfs_handle_fail(MfsHandle *handle, const char *doing, GError **error);
/* Needs `editing`. */
void mfs_draft_close(MfsHandle *handle);
