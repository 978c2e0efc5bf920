/* An open model, its tree and its held edits. Thread-safe, but for what says otherwise. */
#pragma once

#include "modelfs/storage/model.h"
#include "modelfs/tree/log.h"

typedef struct MfsSession MfsSession;

typedef enum {
    MFS_MODE_RENAME, /* each rename is committed at once */
    MFS_MODE_READ_ONLY,
    MFS_MODE_EDIT,    /* edits of every kind, held until mfs_session_commit() */
    MFS_MODE_PREVIEW, /* edits are only checked, so the files need not be writable */
} MfsMode;

typedef struct {
    MfsMode mode;
    MfsLayout layout;
    bool weights_only;
    MfsSaveMethod save_method;
    /* Absolute. Without one, an editing session keeps other modelfs processes waiting. */
    const char *mount_point;
    /* For one of many models in a mount. */
    const char *place;   /* its path below the mount point */
    uint64_t inode_base; /* is added to every inode number */
    MfsLog *log;         /* outlasts the session; if NULL, the session has a log of its own */
} MfsSessionOptions;

/* A model that takes no edits opens read-only, whatever the mode. */
MfsSession *mfs_session_open(const char *path, const MfsSessionOptions *options, GError **error);
/* Held edits are dropped. */
void mfs_session_free(MfsSession *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsSession, mfs_session_free)

MfsMode mfs_session_mode(const MfsSession *session);
/* Why the model takes no edits, with the remedy. NULL if it does, or if none were asked for. */
const char *mfs_session_why_read_only(const MfsSession *session);
/* What to tell whoever opens the model, such as an interrupted commit; or NULL. */
const char *mfs_session_warning(const MfsSession *session);
/* Valid until the next commit, so only for a session that one thread has to itself. */
const MfsModel *mfs_session_model(const MfsSession *session);

bool mfs_session_commit(MfsSession *session, GError **error);
/*
 * Lets go of the files that an edit has just replaced. A disk can take a second to free a gigabyte,
 * so call this once the edit has been answered.
 */
void mfs_session_release_replaced(MfsSession *session);
bool mfs_session_holds_edits(MfsSession *session);
/* Commits, unless the edits are to be discarded. For when the mount is gone. */
bool mfs_session_finish(MfsSession *session, GError **error);
/* Marks the held edits as not to be committed at the finish. A further edit takes that back. */
void mfs_session_set_discard(MfsSession *session, bool discard);
/* Lets other modelfs processes wait for the commit that follows an unmount. */
void mfs_session_set_device(MfsSession *session, dev_t mount);

/* Adds a line to /.modelfs/log. */
void mfs_session_log(MfsSession *session, const char *format, ...) G_GNUC_PRINTF(2, 3);
