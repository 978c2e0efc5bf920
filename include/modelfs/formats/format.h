/*
 * What a format implements. It turns files into a catalogue, and edits into staged files. An open
 * model never changes: after a commit, the staged model that was opened to verify it takes over.
 */
#pragma once

#include "modelfs/base/commit.h"
#include "modelfs/model/edits.h"

/* A format treats a layout that it does not have as MFS_LAYOUT_NAMES. */
typedef enum { MFS_LAYOUT_NAMES, MFS_LAYOUT_STORED, MFS_LAYOUT_LAYERS, MFS_LAYOUT_GRAPH } MfsLayout;

typedef struct MfsFormat MfsFormat;
typedef struct MfsBackend MfsBackend;
typedef struct MfsUpgrade MfsUpgrade;
typedef struct MfsCreator MfsCreator;

typedef struct {
    _Atomic int references;
    /* Given to the format. */
    const MfsFormat *format;
    MfsFolder *folder;
    char *anchor; /* the main file, which no commit renames */
    MfsLayout layout;
    MfsCatalogue *catalogue;
    /* Set by the format. */
    const MfsBackend *backend;
    void *state;
    const char *why_read_only; /* if it can take no edit at all; with the remedy */
    bool is_whole_folder;      /* the folder is the model: a SavedModel, a Hugging Face folder */
    /* Set by storage, for a model with a Hugging Face config beside it. */
    struct MfsHuggingFace *hugging_face;
} MfsModel;

/* What a model says of itself. The caller frees the strings, which are NULL if not recorded. */
typedef struct {
    char *writer; /* the program, and its version: "Keras 2.15.0" */
    char *name;   /* needed only without meta/name */
    char *architecture;
    bool is_keras; /* its tensors are the weights of Keras layers */
} MfsDescription;

/*
 * One kind of model. Only `kind` and `close` are required; without `stage` it is read-only.
 * The functions that read may be called from any thread, and also during those that edit.
 */
struct MfsBackend {
    const char *kind;         /* for people: "Keras .h5" */
    bool saves_empty_folders; /* so mkdir adds an entry */
    void (*close)(void *state);

    /* Fills in what it can find in metadata. `description` starts zeroed. */
    void (*describe)(const MfsModel *model, MfsDescription *description);
    /* `entry` is NULL for the root. */
    bool (*attributes)(const MfsModel *model, const MfsEntry *entry, MfsAttributeVisitor visit,
                       void *context, GError **error);
    /* Appends a row, by mfs_signature_append(), for each thing that the model takes or gives. */
    bool (*signatures)(const MfsModel *model, GString *out, GError **error);
    /* Verifies the stored checksums and indexes, and counts progress. */
    bool (*verify)(const MfsModel *model, MfsDamageVisitor visit, void *context, GError **error);
    /* Finds and repairs what keeps the loader `upgrade_target` from loading it: see upgrade.h. */
    const char *upgrade_target;
    bool (*upgrade)(const MfsModel *model, MfsUpgrade *upgrade, GError **error);

    /*
     * Refuses the edit that `edits` now gives to `entry`, if the model cannot take it. It is asked
     * for each entry of an operation once they all have their edits, so it must be quick. The
     * caller has made sure that no new duplicate arises, and that new values fit.
     */
    bool (*check_edit)(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                       GError **error);
    /*
     * Asked once for each operation, after check_edit() has accepted all its entries. It is for a
     * rule that needs them together, such as that the tensors of a dict stay in one dict.
     */
    bool (*check_operation)(const MfsModel *model, const MfsEdits *edits, GError **error);
    /*
     * Adds to `warnings` (strings, which the caller frees) what the user should know about an edit
     * that check_edit() has accepted. It is asked like check_edit(). Equal texts are shown once.
     */
    void (*warn_of_edit)(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                         GPtrArray *warnings);
    /*
     * Refuses new text for a document (compact JSON, text or a name), or gives what `edits` is to
     * hold. The user writes with the held renames applied; the result has them taken back.
     */
    GBytes *(*accept_document)(const MfsModel *model, const MfsEdits *edits,
                               const MfsDocument *document, GBytes *text, GError **error);
    /* A document's text with `edits` applied. Needed only if renames change a document. */
    GBytes *(*render_document)(const MfsModel *model, const MfsEdits *edits,
                               const MfsDocument *document, GError **error);
    /*
     * Refuses edits that are wrong only as a whole, such as half an optimizer. It is asked before
     * stage(), and by a dry run, so it writes nothing.
     */
    bool (*check_all_edits)(const MfsModel *model, const MfsEdits *edits, GError **error);
    /*
     * Stages the files that change; it may still refuse. The staged model is then opened, and the
     * commit is refused unless its tensors have exactly the names, types and shapes that `edits`
     * gives them.
     */
    bool (*stage)(const MfsModel *model, const MfsEdits *edits, MfsCommit *commit, GError **error);
};

/* In a folder, the strongest claims are the candidates. */
typedef enum {
    MFS_CLAIM_NONE,
    MFS_CLAIM_PART, /* opens alone if named, but is part of a model beside it: a shard */
    MFS_CLAIM_MODEL,
    MFS_CLAIM_POINTER, /* says which model is meant: a `checkpoint` file, saved_model.pb */
} MfsClaimStrength;

/* Every format is asked about a file. The best evidence wins, and then the table's order. */
typedef enum {
    MFS_EVIDENCE_WEAK = -1, /* the bytes merely fit: the file begins with no mark of the format */
    MFS_EVIDENCE_CONTENT,
    MFS_EVIDENCE_COMPANIONS, /* the files beside it make it a part of one model with them */
} MfsEvidence;

typedef struct {
    MfsClaimStrength strength;
    char *anchor;   /* freed by the caller */
    bool in_parent; /* the anchor is in the folder above, as for a SavedModel's variables/ */
    MfsEvidence evidence;
} MfsClaim;

/* A row of the table of formats. */
struct MfsFormat {
    const char *name;     /* for people, in lists of what modelfs reads */
    const char *suffixes; /* how its files' names usually end, parted by spaces: ".h5 .hdf5" */
    /* The names that transformers looks for beside a config.json, best first, parted by spaces. */
    const char *hugging_face_names;
    /*
     * Whether its files count in a folder only if no other model is there. Every new format sets
     * this, so that a folder goes on opening as the model that earlier releases found in it.
     */
    bool yields_in_folder;
    /* If a model's files are PREFIX.* and no file records PREFIX: how the anchor ends. */
    const char *prefix_anchor;
    /*
     * For a folder of models, all optional. A model is named as its anchor, less what the regular
     * expression `not_in_name` matches. If nothing is left, the model is named as its folder. Such
     * a folder has one of the files `folder_marks`, and its `own_subfolders` hold no other models.
     */
    const char *not_in_name;
    const char *folder_marks;   /* parted by spaces */
    const char *own_subfolders; /* the same; required with `folder_marks` */
    /*
     * Says cheaply which model `file` belongs to, if it is of this format. `head` is its start
     * (see head.h). Use mfs_folder_peek() for other files. Fails if the file is of this format
     * but leads to no model.
     */
    bool (*claim)(MfsFolder *folder, MfsFile *file, GBytes *head, MfsClaim *claim, GError **error);
    /*
     * Fills the catalogue from metadata alone, and opens every file of the model. If it has set
     * `backend`, then `close` is called even after a failure.
     */
    bool (*open)(MfsModel *model, GError **error);
    /* If `modelfs convert` can write the format; see create.h. */
    const MfsCreator *create;
};

/* Adds to a shape that begins with '[' and is not yet closed. A negative length shows as '?'. */
void mfs_signature_append_length(GString *shape, int64_t length);
/* One tab-separated row of `signatures`. `direction` is "input" or "output"; `shape` "[?,40]". */
void mfs_signature_append(GString *out, const char *callable, const char *direction,
                          const char *name, const char *dtype, const char *shape);
