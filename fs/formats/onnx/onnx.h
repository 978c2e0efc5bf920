/*
 * An ONNX file is one protobuf message. Its graphs join their nodes by the names of values, and a
 * stored tensor is one such value. Opening records where each name lies in the file, so that a
 * rename is a splice of those fields.
 */
#pragma once

#include "fields.h"

#include "modelfs/containers/protobuf/reader.h"
#include "modelfs/formats/format.h"

/* A graph, or a function's body. It sees the values of its parents. */
typedef struct MfsOnnxScope MfsOnnxScope;
struct MfsOnnxScope {
    const MfsOnnxScope *parent;
    const MfsProtoField *owner;   /* the node that has this graph as an attribute */
    const MfsProtoField *message; /* the graph or the function */
    bool is_function;
    unsigned depth;
};

typedef struct {
    MfsTensor tensor;
    uint32_t type_code;
    const MfsProtoField *message;
    const MfsProtoField *holder; /* what goes when the tensor is removed */
    MfsProtoField name;          /* its number is 0 if there is no such field */
    MfsProtoField payload;       /* raw_data, or else the first typed field; likewise */
    bool is_external;
    bool is_sparse;
    bool is_constant; /* held by a Constant node, and not an initializer */
} MfsOnnxTensor;

typedef enum {
    /* These three define a value. */
    MFS_ONNX_STORED, /* an initializer's name, or the output of a Constant that holds a tensor */
    MFS_ONNX_INPUT,  /* of a graph or a function */
    MFS_ONNX_COMPUTED,
    /* These two need the value to exist. */
    MFS_ONNX_USE,
    MFS_ONNX_OUTPUT, /* of a graph or a function */
    /* Loaders do not mind if these two are stale. */
    MFS_ONNX_PARAMETER,   /* an annotation of something else names the value */
    MFS_ONNX_DESCRIPTION, /* a record about the value, which goes when the value does */
    /* Nodes have names of their own, to which nothing refers. */
    MFS_ONNX_NODE,
    MFS_ONNX_KIND_COUNT,
} MfsOnnxMentionKind;

typedef struct MfsOnnxSymbol MfsOnnxSymbol;

/* A field that holds a name. */
typedef struct MfsOnnxMention MfsOnnxMention;
struct MfsOnnxMention {
    MfsProtoField field;
    MfsOnnxMentionKind kind;
    const char *name; /* in the form of MfsEntry.key */
    const MfsOnnxScope *scope;
    const MfsOnnxTensor *tensor; /* if it is MFS_ONNX_STORED */
    MfsOnnxSymbol *symbol;
    MfsOnnxMention *next;   /* of the same symbol and kind */
    MfsOnnxMention *leader; /* the definition that it is renamed with, which may be itself */
    const MfsEntry *entry;  /* of a leader that the layout shows; its `origin` is a mention */
};

/* All that one name means in one scope: a value, or nodes. */
struct MfsOnnxSymbol {
    const char *name;
    const MfsOnnxScope *scope;
    bool is_node;
    MfsOnnxMention *first[MFS_ONNX_KIND_COUNT];
    unsigned count[MFS_ONNX_KIND_COUNT];
    MfsOnnxMention *leader;  /* the definition that the uses get */
    MfsOnnxSymbol *namesake; /* the next value of this name, in another scope */
    const char *why_unclear; /* if the file leaves open which definition the uses get */
};

typedef struct {
    MfsFile *file;
    uint64_t ir_version;
    bool has_opset;
    MfsOnnxScope main;
    GPtrArray *mentions;  /* in the order of the file */
    GPtrArray *symbols;   /* of values, in the order of their first mentions */
    GHashTable *values;   /* name -> the first MfsOnnxSymbol of a value */
    GPtrArray *external;  /* each MfsOnnxTensor that lies in a data file, listed or not */
    GPtrArray *interface; /* under layout=graph, the entries of the inputs and outputs */
    char usual_separator;
} MfsOnnx;

/* graphs.c */

/* Finds the scopes, the mentions and the tensors. */
bool mfs_onnx_read_graphs(MfsModel *model, GError **error);

/* symbols.c */

/* Gives each mention its symbol and its leader. */
void mfs_onnx_resolve(MfsOnnx *onnx, MfsArena *arena);
bool mfs_onnx_is_defined(const MfsOnnxSymbol *symbol);
bool mfs_onnx_is_needed(const MfsOnnxSymbol *symbol);
/* Whether the mention is an output of the model, or an input that a caller must feed. */
bool mfs_onnx_is_interface(const MfsOnnx *onnx, const MfsOnnxMention *mention);
/* Which of these MFS_ONNX_STORED mentions of one name onnxruntime uses. Sorts the array. */
MfsOnnxMention *mfs_onnx_choose_stored(GPtrArray *mentions);

/* names.c */

/* The bytes that the file has for a text in the form of MfsEntry.key. The caller frees them. */
GString *mfs_onnx_raw_key(const char *key);
/* Sets `usual_separator`, which the functions below need. */
void mfs_onnx_choose_separator(MfsOnnx *onnx);
/* The name of the tensor that has this key. The caller frees it. */
char *mfs_onnx_tensor_name(const MfsModel *model, const char *key);
/* The name of the folder that layout=graph gives to an input, an output or a node. Free it. */
char *mfs_onnx_folder_name(const MfsOnnxMention *mention);
/* The key that `entry` is to have, in the form of MfsEntry.key, or a refusal. Free it. */
char *mfs_onnx_new_key(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                       GError **error);

/* entries.c */

/* Fills the catalogue with the entries of the layout, and with the findings. */
bool mfs_onnx_add_entries(MfsModel *model, GError **error);

/* describe.c */

void mfs_onnx_describe(const MfsModel *model, MfsDescription *description);
bool mfs_onnx_attributes(const MfsModel *model, const MfsEntry *entry, MfsAttributeVisitor visit,
                         void *context, GError **error);
bool mfs_onnx_signatures(const MfsModel *model, GString *out, GError **error);

/* edit_rules.c */

bool mfs_onnx_check_edit(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                         GError **error);
void mfs_onnx_warn_of_edit(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                           GPtrArray *warnings);
bool mfs_onnx_check_all_edits(const MfsModel *model, const MfsEdits *edits, GError **error);

/* stage.c */

bool mfs_onnx_stage(const MfsModel *model, const MfsEdits *edits, MfsCommit *commit,
                    GError **error);

/* What is to become of the definition that `mention` belongs to. */
static inline MfsEntryEdit mfs_onnx_edit_of(const MfsEdits *edits, const MfsOnnxMention *mention)
{
    const MfsEntry *entry = mention->leader->entry;
    return entry ? mfs_edits_get(edits, entry) : (MfsEntryEdit){0};
}

/* Whether two stored tensors of one name are still to have one name. */
static inline bool mfs_onnx_stay_namesakes(const MfsEdits *edits, const MfsOnnxMention *a,
                                           const MfsOnnxMention *b)
{
    MfsEntryEdit a_edit = mfs_onnx_edit_of(edits, a);
    MfsEntryEdit b_edit = mfs_onnx_edit_of(edits, b);
    return !a_edit.removed && !b_edit.removed && g_strcmp0(a_edit.name, b_edit.name) == 0;
}
