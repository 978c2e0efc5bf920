/*
 * The note of intent, under which a commit switches several files, and the names of the files
 * that a commit keeps beside the model. With HASH for the anchor's, those are
 *
 *     .modelfs-HASH.N        the new content for step N, counted from 0
 *     .modelfs-HASH.intent   the note
 *
 * The note, version 1, is text. NAME is escaped as %XX, and a STATE is "SIZE SECONDS NANOSECONDS",
 * a file's size and mtime. That lets a copy of the folder be completed too. A removal, which no
 * staged model can vouch for, is made only if the inode matches as well.
 *
 *     modelfs intent 1
 *     replace NAME OLD-STATE NEW-STATE
 *     remove NAME OLD-STATE INODE
 *     end
 *
 * A note without its last line was never synced, so no file was switched under it.
 */
#pragma once

#include "modelfs/base/error.h"

#include <stdint.h>
#include <sys/stat.h>

typedef struct {
    int64_t size;
    int64_t seconds;
    int64_t nanoseconds;
} MfsFileState;

typedef struct {
    char *name;
    bool removes;
    MfsFileState old_state;
    MfsFileState new_state; /* if it replaces */
    uint64_t inode;         /* if it removes */
} MfsIntentStep;

MfsFileState mfs_file_state_of(const struct stat *state);
bool mfs_file_state_equal(MfsFileState a, MfsFileState b);

/* The caller frees these names. */
char *mfs_intent_prefix(const char *anchor);
char *mfs_intent_note_name(const char *anchor);
char *mfs_intent_staged_name(const char *anchor, size_t step);

/* An array of MfsIntentStep that owns their names. */
GArray *mfs_intent_new(void);
GString *mfs_intent_format(const GArray *steps);
/* A note that was cut short has no steps. */
GArray *mfs_intent_parse(const char *text, size_t size, GError **error);
