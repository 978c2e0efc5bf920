/* What beginning a commit afresh and resuming one have in common. */
#pragma once

#include "modelfs/base/commit.h"

typedef enum { MFS_STEP_CREATE, MFS_STEP_REPLACE, MFS_STEP_REMOVE, MFS_STEP_EXTEND } MfsStepKind;

typedef struct {
    MfsStepKind kind;
    char *name;
    char *staged_name; /* while the new content lies under that name */
    MfsFile *old;      /* none for CREATE */
    MfsFile *writer;   /* none for REMOVE, or when resumed */
    MfsFile *reader;   /* the new content, read-only */
} MfsStep;

struct MfsCommit {
    MfsFolder *folder;
    char *anchor;
    GPtrArray *steps;
    GPtrArray *scratch_files;
    MfsFolder *preview;
    bool has_note;
    bool resumed;
    bool took_effect;
};

/* A commit with no steps, once it has the lock. */
MfsCommit *mfs_commit_new(MfsFolder *folder, const char *anchor, GError **error);
MfsStep *mfs_commit_add_step(MfsCommit *commit, MfsStepKind kind, const char *name, MfsFile *old);
/* Creates one of our own files beside the model. Never follows a symlink. */
MfsFile *mfs_commit_create_file(const MfsCommit *commit, const char *our_name,
                                const char *name_in_messages, GError **error);
/* Opens one for reading. */
MfsFile *mfs_commit_open_file(const MfsFolder *folder, const char *our_name,
                              const char *name_in_messages, GError **error);
/* Removes what killed commits to this model have left. Only if none is interrupted. */
void mfs_commit_sweep(const MfsCommit *commit);
