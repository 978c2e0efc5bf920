/*
 * How a model is to differ from its catalogue. This is an end state, not a history: names may
 * have been swapped, and renaming a folder gives a new name to every entry at or below it.
 */
#pragma once

#include "modelfs/model/catalogue.h"

typedef struct MfsEdits MfsEdits;

/* What is to become of one entry. */
typedef struct {
    const MfsEntry *entry; /* of the catalogue, or `added` */
    const char *name;      /* the new name; NULL if it keeps its own */
    const MfsData *values; /* new bytes of the same size; NULL if it keeps its own */
    bool removed;
} MfsEntryEdit;

/* For formats. All but the first two take constant time. */

/* The MfsEntryEdits of all the entries that change or are added, oldest first. Free the array. */
GPtrArray *mfs_edits_list(const MfsEdits *edits);
/* Only the MfsEntries that are added. */
GPtrArray *mfs_edits_list_added(const MfsEdits *edits);
MfsEntryEdit mfs_edits_get(const MfsEdits *edits, const MfsEntry *entry);
/* The name, the bytes and the tensor that an entry is to have, whether or not they are new. */
const char *mfs_edits_name(const MfsEdits *edits, const MfsEntry *entry);
const MfsData *mfs_edits_values(const MfsEdits *edits, const MfsEntry *entry);
MfsTensor mfs_edits_tensor(const MfsEdits *edits, const MfsEntry *entry);
/* What the format's accept_document() gave for `document`, or NULL if it was not written. */
GBytes *mfs_edits_document(const MfsEdits *edits, const MfsDocument *document);
/* Whether the repairable findings are to be repaired. */
bool mfs_edits_repairs(const MfsEdits *edits);

/* For whoever collects the edits. */

MfsEdits *mfs_edits_new(void);
void mfs_edits_free(MfsEdits *edits);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsEdits, mfs_edits_free)
bool mfs_edits_is_empty(const MfsEdits *edits);

/* Copies the name and the MfsData, and keeps the data's file open. */
void mfs_edits_set(MfsEdits *edits, MfsEntryEdit edit);
/* A new entry like `entry`, which the edits own. A tensor's data must be a range. */
const MfsEntry *mfs_edits_add(MfsEdits *edits, const MfsEntry *entry);
/* NULL takes the document's edit back. */
void mfs_edits_set_document(MfsEdits *edits, const MfsDocument *document, GBytes *text);
void mfs_edits_set_repairs(MfsEdits *edits, bool repairs);

/* Takes back the edits set, and the entries added, since the last mfs_edits_keep(). */
void mfs_edits_undo(MfsEdits *edits);
void mfs_edits_keep(MfsEdits *edits);
