/*
 * The session from within. An edit holds `editing` from start to end, commit included, and also
 * takes `lock` for the moments in which it changes something. So an editor may read with no
 * further lock, and readers, which take only `lock`, never wait for the disk: sizes and
 * documents are read with `lock` released.
 */
#pragma once

#include "modelfs/base/scope.h"
#include "modelfs/tree/session.h"
#include "nodes/node.h"

struct MfsSession {
    char *path;
    char *mount_point;
    char *mounted_root; /* the mount point, or the model's folder below it */
    MfsMode mode;
    bool weights_only;
    MfsSaveMethod save_method;
    uint64_t inode_base;
    MfsLog *log;
    char *why_read_only;
    char *warning;
    struct stat identity; /* the owner, permissions and time that entries carry */

    pthread_mutex_t editing; /* guards what follows */
    GHashTable *removed;     /* path -> MfsRemoved; see edits/removed.h */
    MfsFile *spool;          /* held values that are too small or too many for a file each */
    MfsModel *replaced;      /* by the last commit; kept until mfs_session_release_replaced() */
    GPtrArray *warnings;     /* the format's, about the edit under way */
    bool discard;
    dev_t device;

    pthread_mutex_t lock; /* guards what follows, and every node */
    MfsModel *model;
    MfsEdits *edits;
    MfsTree tree;
    MfsNode *control;       /* /.modelfs */
    GHashTable *hard_links; /* the first MfsEntry -> a GPtrArray of all that share its bytes */
    uint64_t commits;
    uint64_t epoch; /* grows with every change */
};

/* Like MFS_LOCK_SCOPE for `editing`, so that one scope can take both locks. */
#define MFS_EDIT_SCOPE(session)                                                                    \
    __attribute__((cleanup(mfs_release_mutex), unused)) pthread_mutex_t *edit_mutex =              \
        mfs_acquire_mutex(&(session)->editing)

/* Needs either lock. All the entries that share this one's bytes, or NULL if it is alone. */
static inline GPtrArray *mfs_session_hard_links(const MfsSession *session, const MfsEntry *entry)
{
    return g_hash_table_lookup(session->hard_links, entry->same_as ? entry->same_as : entry);
}

/* What follows needs `editing`, and takes `lock` as required. */

/* Refuses unless the mode allows at least `needed`, and the model is still the one on disk. */
bool mfs_session_check_mode(MfsSession *session, MfsMode needed, GError **error);
bool mfs_session_check_depth(const char *name, GError **error);
void mfs_session_set_edit(MfsSession *session, MfsEntryEdit edit);
void mfs_session_set_removed(MfsSession *session, const MfsEntry *entry);
/*
 * Hard links are one tensor, so all of them take the values; NULL gives back the model's own.
 * Gives those MfsEntries.
 */
GPtrArray *mfs_session_set_values(MfsSession *session, const MfsEntry *entry,
                                  const MfsData *values);
const MfsEntry *mfs_session_add_entry(MfsSession *session, const MfsEntry *entry);
/* Whether overwriting `entry` is as good as removing it and adding `tensor` in its place. */
bool mfs_session_can_hold(const MfsSession *session, const MfsEntry *entry,
                          const MfsTensor *tensor);
/* Appends `values` to the spool. `held`, which may be `values` itself, becomes that range. */
bool mfs_session_spool(MfsSession *session, const MfsData *values, MfsData *held, GError **error);
/* Asks the format about the edits of `entries`. A refusal undoes every edit not yet applied. */
bool mfs_session_check_entry_edits(MfsSession *session, const GPtrArray *entries, GError **error);
bool mfs_session_check_entry_edit(MfsSession *session, const MfsEntry *entry, GError **error);
void mfs_session_undo(MfsSession *session);
/* Tells the user what the format has warned of, once the edit is certain. */
void mfs_session_give_warnings(MfsSession *session);

/* Shows an edit in the tree. Called with `lock`. */
typedef void (*MfsTreeChange)(MfsSession *session, void *context);
/*
 * Keeps the edits that were set, committing them unless edits are held, and then makes `change`.
 * If the commit fails and leaves the old model, they are taken back instead.
 */
bool mfs_session_apply(MfsSession *session, MfsTreeChange change, void *context, GError **error);

typedef struct {
    MfsNode *folder;
    const char *component;
    const char *filename;
    const MfsEntry *entry; /* NULL for a folder that the model does not store */
    uint64_t first_link;   /* as in MfsNodeExtra */
    MfsNode *node;         /* the result */
} MfsNewNode;

/* The MfsTreeChange that adds an MfsNewNode. */
void mfs_session_show_new_node(MfsSession *session, void *new_node);
