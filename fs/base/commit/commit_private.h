/*
 * A commit is a list of steps (commit.c). They come from a format (stage.c) or from the note of a
 * killed commit (resume.c), and switch.c carries them out.
 */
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
    bool is_copy; /* when resumed: `old` has the content that the note gives, but another inode */
} MfsStep;

struct MfsCommit {
    MfsFolder *folder;
    char *anchor;
    GPtrArray *steps;
    size_t replacements; /* among the steps */
    MfsFolder *preview;
    bool has_note;
    bool resumed;
    bool took_effect;
};

/* Waits for the lock, and gives a commit with no steps. */
MfsCommit *mfs_commit_new(MfsFolder *folder, const char *anchor, GError **error);
MfsStep *mfs_commit_add_step(MfsCommit *commit, MfsStepKind kind, const char *name, MfsFile *old);
/* Once the preview is open as a model, keeps a resumed commit from touching any other file. */
bool mfs_commit_vet_resumed_steps(MfsCommit *commit, GError **error);
