/*
 * The note of intent, under which a commit switches several files or patches any, and the names of
 * the files that a commit keeps beside the model. With HASH for the anchor's, those are
 *
 *     .modelfs-HASH.N        the new content or the patch for step N, counted from 0
 *     .modelfs-HASH.intent   the note
 *
 * The note is text, with a line for each step, and NAME escaped as %XX:
 *
 *     modelfs intent 3
 *     replace NAME OLD-STATE NEW-STATE
 *     patch NAME FACTS
 *     remove NAME OLD-STATE INODE
 *     end
 *
 * A STATE is "SIZE DIGEST" (see digest.h), so that a copy of the folder can be completed too. In
 * version 1, which is still read, it is "SIZE SECONDS NANOSECONDS", with the file's mtime.
 *
 * FACTS are the fields of MfsPatchFacts in their order, with the digests in hexadecimal. Version 2
 * differs only in having no patches.
 *
 * A note without its last line was never synced, so no file was switched under it.
 */
#pragma once

#include "patch.h"

typedef struct {
    uint64_t size;
    uint64_t digest;
    int64_t seconds; /* these two in version 1, in place of the digest */
    int64_t nanoseconds;
} MfsFileState;

typedef enum { MFS_NOTE_REPLACE, MFS_NOTE_REMOVE, MFS_NOTE_PATCH } MfsNoteAction;

typedef struct {
    MfsNoteAction action;
    char *name;
    MfsFileState old_state;
    MfsFileState new_state; /* for REPLACE */
    uint64_t inode;         /* for REMOVE */
    MfsPatchFacts patch;    /* for PATCH, in place of the states */
} MfsNoteStep;

typedef struct {
    unsigned version;
    GArray *steps; /* of MfsNoteStep; owns their names */
} MfsNote;

/* The caller frees these names. */
char *mfs_note_prefix(const char *anchor);
char *mfs_note_name(const char *anchor);
char *mfs_note_staged_name(const char *anchor, size_t step);

/* An empty note of the present version. */
MfsNote *mfs_note_new(void);
void mfs_note_free(MfsNote *note);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsNote, mfs_note_free)

static inline const MfsNoteStep *mfs_note_step(const MfsNote *note, guint index)
{
    return &g_array_index(note->steps, MfsNoteStep, index);
}

/* Always writes the present version. */
GString *mfs_note_format(const MfsNote *note);
/* A note that was cut short has no steps. */
MfsNote *mfs_note_parse(const char *text, size_t size, GError **error);
