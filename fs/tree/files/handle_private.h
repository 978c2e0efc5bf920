#pragma once

#include "snapshot.h"
#include "store.h"

/* What has been written through a handle. Guarded by `editing`; `file` by both locks. */
typedef struct {
    MfsFile *file;             /* made at the first write */
    bool from_empty;           /* opened with O_TRUNC, so none of the old content is kept */
    bool counts_as_truncating; /* in MfsNodeExtra.truncating_handles */
    bool dirty;                /* written since the last flush */
    bool is_stored;            /* a flush has made the draft the node's content */
    uint64_t version;          /* of the node, when the draft last agreed with the node */
    GError *write_error;       /* a write has failed, so the draft can never be stored */
    GError *refusal;           /* of the last flush, if nothing has been written since */
    MfsSource *source;         /* of what has been written since the last flush, if it has one */
    MfsPreviousContent previous;
} MfsDraft;

struct MfsHandle {
    MfsSession *session;
    MfsNodeView item;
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
