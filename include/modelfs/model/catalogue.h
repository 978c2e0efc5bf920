/* What a format finds in a model. It is filled while the model opens, and never changes after. */
#pragma once

#include "modelfs/base/arena.h"
#include "modelfs/model/tensor.h"

typedef enum { MFS_ENTRY_TENSOR, MFS_ENTRY_FOLDER, MFS_ENTRY_LINK } MfsEntryKind;
typedef enum { MFS_ROLE_WEIGHT, MFS_ROLE_OPTIMIZER, MFS_ROLE_OTHER } MfsRole;

/*
 * The scopes in a name become folders by themselves. A folder needs an entry only if the format
 * stores something for it: a layer, a group. Tensors, or folders, with one name are duplicates,
 * and are marked in the order in which they were added.
 */
typedef struct MfsEntry MfsEntry;
struct MfsEntry {
    MfsEntryKind kind;
    MfsRole role;
    const char *name; /* see name.h */
    const char *key;  /* the storage key, with '%' and NUL written %XX; optional for a folder */
    MfsTensor tensor;
    const MfsEntry *within;     /* an earlier folder above it; needed only if that is a duplicate */
    const MfsEntry *same_as;    /* for a hard link, the earlier tensor whose bytes it shares */
    const char *target;         /* for a link, the name it leads to, which need not exist */
    const char *variable_name;  /* where a TF2 checkpoint records one */
    const char *duplicate_harm; /* what breaks if another entry has its name; NULL for nothing */
    bool is_inseparable;        /* no rename can cure that, so `duplicate_harm` gives the remedy */
    void *origin;               /* the format's own record of it; NULL if an edit adds it */
    bool added;                 /* by an edit: it is in no catalogue yet */
};

typedef enum {
    MFS_DOCUMENT_PLAIN,      /* shown as it is, and never written */
    MFS_DOCUMENT_TEXT,       /* shown as it is, and can be written */
    MFS_DOCUMENT_JSON,       /* shown indented */
    MFS_DOCUMENT_MODEL_NAME, /* held without a newline, shown with one; writing it is a rename */
} MfsDocumentKind;

/* A file under meta/. */
typedef struct {
    MfsDocumentKind kind;
    const char *name; /* see name.h: "config.json", "assets/vocabulary.txt" */
    MfsData data;
} MfsDocument;

typedef enum {
    MFS_FINDING_LAYER,   /* nested layers whose weights would get one name when saved */
    MFS_FINDING_MISSING, /* a tensor that is listed, but was never written */
    MFS_FINDING_DEFECT,  /* something else that stops the model from loading */
    MFS_FINDING_UNSHOWN, /* folders of one name that only another layout shows: ONNX's nodes */
} MfsFindingKind;

typedef struct {
    MfsFindingKind kind;
    const char *name;    /* of the missing tensor; of a defect's place, if it has one */
    GPtrArray *entries;  /* the folders; renaming all but the first cures it */
    const char *problem; /* what it breaks and, unless it is a layer or `repairable`, the remedy */
    bool repairable;     /* by mfs_edits_repairs() */
} MfsFinding;

typedef struct {
    GPtrArray *entries;   /* MfsEntry */
    GPtrArray *documents; /* MfsDocument */
    GPtrArray *findings;  /* MfsFinding */
    /* Names that the layout does not show, and that the cure for a collision must avoid. */
    GHashTable *reserved_names;
    size_t tensor_count;
    MfsArena *arena;
} MfsCatalogue;

/* An extended attribute `user.attr.NAME`. */
typedef void (*MfsAttributeVisitor)(void *context, const char *name, const char *value,
                                    size_t size);
/* `entry` is NULL if the damage lies in no one tensor. */
typedef void (*MfsDamageVisitor)(void *context, const MfsEntry *entry, const char *problem);

MfsCatalogue *mfs_catalogue_new(void);
void mfs_catalogue_free(MfsCatalogue *catalogue);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsCatalogue, mfs_catalogue_free)

/*
 * Adds a copy of `entry`, with its strings and dimensions; but `duplicate_harm` and
 * `data.unreadable` are only borrowed. Enforces the limits on tensors, rank and components.
 */
MfsEntry *mfs_catalogue_add(MfsCatalogue *catalogue, const MfsEntry *entry, GError **error);
void mfs_catalogue_add_document(MfsCatalogue *catalogue, MfsDocumentKind kind, const char *name,
                                MfsData data);
/* The same for a document in memory, of which it keeps a reference. */
void mfs_catalogue_add_text(MfsCatalogue *catalogue, MfsDocumentKind kind, const char *name,
                            GBytes *text);
const MfsDocument *mfs_catalogue_document(const MfsCatalogue *catalogue, const char *name);
MfsFinding *mfs_catalogue_add_finding(MfsCatalogue *catalogue, MfsFindingKind kind,
                                      const char *name, const char *problem, ...)
    G_GNUC_PRINTF(4, 5);
size_t mfs_catalogue_count_findings(const MfsCatalogue *catalogue, MfsFindingKind kind);

/* Zeroed memory, and text, that live as long as the catalogue. */
void *mfs_catalogue_alloc(MfsCatalogue *catalogue, size_t size);
const char *mfs_catalogue_printf(MfsCatalogue *catalogue, const char *format, ...)
    G_GNUC_PRINTF(2, 3);
/* A raw storage key in the form of MfsEntry.key. */
const char *mfs_catalogue_key(MfsCatalogue *catalogue, const char *key, size_t size);

bool mfs_catalogue_check_depth(const char *name, GError **error);
const char *mfs_role_name(MfsRole role);
