/*
 * A commit is a list of steps (commit.c). They come from a format (stage.c) or from the note of a
 * killed commit (resume.c), and switch.c carries them out. Under `inplace`, patch_choice.c makes
 * patches of some steps, and patch_apply.c writes those.
 */
#pragma once

#include "../files/file_lease.h"
#include "modelfs/base/commit.h"
#include "patch_progress.h"

typedef enum {
    MFS_STEP_CREATE,
    MFS_STEP_REPLACE,
    MFS_STEP_REMOVE,
    MFS_STEP_EXTEND,
    MFS_STEP_PATCH,
    MFS_STEP_REBUILD, /* when resumed: replaces a half-patched file, which cannot be patched here */
} MfsStepKind;

typedef struct {
    MfsStepKind kind;
    char *name;
    char *staged_name; /* while the new content, or the patch, lies under that name */
    MfsFile *old;      /* none for CREATE */
    MfsFile *writer; /* none for REMOVE, a settled PATCH, or content that a killed commit staged */
    MfsFile *reader; /* the new content, read-only */
    bool is_copy; /* when resumed: `old` has the content that the note gives, but another inode */
    /* For a file that is, or was to be, patched. */
    MfsSignatureFinder find_signature;
    const char *why_copied;
    MfsPatch *patch;
    MfsPatchProgress progress;
    MfsLease *lease;
} MfsStep;

struct MfsCommit {
    MfsFolder *folder;
    char *anchor;
    GPtrArray *steps;
    size_t replacements; /* the steps that replace or patch a file */
    MfsFolder *preview;
    bool in_place;
    bool has_revisions;
    bool has_note;
    bool resumed;
    bool took_effect;
};

/* Waits for the lock, and gives a commit with no steps. */
MfsCommit *mfs_commit_new(MfsFolder *folder, const char *anchor, GError **error);
MfsStep *mfs_commit_add_step(MfsCommit *commit, MfsStepKind kind, const char *name, MfsFile *old);
typedef bool (*MfsStepVisitor)(MfsCommit *commit, MfsStep *step, GError **error);
/* Visits the steps of one kind in order, until one fails. */
bool mfs_commit_for_each(MfsCommit *commit, MfsStepKind kind, MfsStepVisitor visit, GError **error);
/* A name for a staged file that the note does not number. */
char *mfs_commit_new_spare_name(const MfsCommit *commit);
/* Creates the file `staged_name` of the step, as its writer and its reader. */
bool mfs_commit_create_staged(MfsCommit *commit, MfsStep *step, GError **error);
/* Once the preview is open as a model, keeps a resumed commit from touching any other file. */
bool mfs_commit_vet_resumed_steps(MfsCommit *commit, GError **error);

/* Why no further file can be patched, to follow "because"; or NULL. */
const char *mfs_commit_why_unpatchable(const MfsCommit *commit);
/* mfs_commit_settle() for one patch that a killed commit has left. */
bool mfs_commit_settle_resumed(MfsCommit *commit, MfsStep *step, GError **error);
/* These come before and after the other files are switched. End the leases even after a failure. */
bool mfs_commit_begin_patches(MfsCommit *commit, GError **error);
bool mfs_commit_complete_patches(MfsCommit *commit, GError **error);
void mfs_commit_end_leases(MfsCommit *commit);
