/*
 * torch.save writes a pickle of any Python object, and beside it the storages: flat arrays that the
 * pickle names by key. A tensor in the pickle is a call that makes a view of a storage. Since
 * PyTorch 1.6 the file is a zip archive; the legacy format has the same parts end to end.
 */
#pragma once

#include "modelfs/containers/pickle/write.h"
#include "modelfs/containers/shard_index/shards.h"
#include "modelfs/containers/zip/archive.h"
#include "modelfs/formats/create.h"
#include "modelfs/values/npy.h"

typedef struct MfsTorchNode MfsTorchNode;
typedef struct MfsTorchView MfsTorchView;

typedef struct {
    const char *key;
    MfsData data;
    const MfsZipMember *member; /* NULL in a legacy file */
    MfsTorchView *views;
} MfsTorchStorage;

/* The sign bits that PyTorch flips when it reads a negated or conjugated view. */
typedef enum { MFS_TORCH_FLIP_REAL = 1, MFS_TORCH_FLIP_IMAGINARY = 2 } MfsTorchFlips;

/* Where a tensor lies in a storage. Tied tensors have one view. */
struct MfsTorchView {
    MfsTorchStorage *storage;
    MfsDtype dtype;
    MfsStrides layout;
    MfsTorchFlips flips;
    MfsStrided *strided;
    MfsTorchNode *tensors; /* linked by `next_tied` */
    MfsTorchView *next;    /* of the same storage */
};

/* Why the keys in a container cannot be edited. */
typedef enum {
    MFS_TORCH_EDITABLE,
    MFS_TORCH_LIST, /* the dicts within can be edited; below the next three, nothing can */
    MFS_TORCH_SHARED,
    MFS_TORCH_OBJECT,
    MFS_TORCH_OPTIMIZER,
} MfsTorchRigidity;

/* A tensor, which is its entry's origin, or a container that leads to tensors. */
struct MfsTorchNode {
    const char *name;
    const MfsPickleItem *item; /* in the container above; NULL at the top */
    MfsTorchNode *next;
    guint first, end;        /* its tensors among the shard's entries */
    bool holds_only_tensors; /* so it goes when the last of them goes */
    /* For a tensor. */
    const MfsEntry *entry;
    MfsTorchView *view; /* NULL if its values are in no storage */
    MfsTorchNode *next_tied;
    const MfsPickleValue *optimizer; /* that it belongs to */
    /* For a container. */
    const MfsPickleValue *container;
    MfsTorchRigidity rigidity;
    MfsTorchNode *children;
};

/* The storages that one pickle refers to. */
typedef struct {
    MfsPickle *pickle;
    GHashTable *storages; /* key -> MfsTorchStorage */
} MfsTorchPickle;

/* The state of a shard. */
typedef struct {
    MfsFile *file;
    MfsTorchPickle main;
    MfsTorchPickle constants; /* of TorchScript; otherwise empty */
    bool is_big_endian;
    MfsTorchNode *root; /* NULL if the file has no tensors */
    bool is_flat;       /* one dict of tensors alone, which takes any rename, removal or addition */
    /* For a zip. */
    MfsZip *zip;
    char *top; /* the folder that holds all members, with its slash */
    /* For a legacy file. */
    GPtrArray *other_pickles;
    GPtrArray *stored_order; /* MfsTorchStorage */
    uint64_t facts_offset;   /* of the third pickle */
    uint64_t end;            /* of the last storage */
} MfsTorchFile;

typedef struct {
    const char *key;
    MfsDtype dtype;
    MfsData data; /* as it is to be stored */
} MfsTorchNewStorage;

/* What a commit does to one file. */
typedef struct {
    const MfsEdits *edits;
    GBytes *pickle;       /* NULL if it stays */
    GHashTable *dropped;  /* a set of MfsTorchStorage */
    GHashTable *written;  /* the same */
    GArray *new_storages; /* MfsTorchNewStorage */
    bool only_renames;
} MfsTorchChanges;

/* zip_file.c */

/* The folder of a PyTorch archive's members, or NULL if it has no data.pkl. The caller frees it. */
char *mfs_torch_zip_top(const MfsZip *zip);
bool mfs_torch_zip_open(MfsTorchFile *file, MfsArena *arena, GError **error);
bool mfs_torch_zip_stage(const MfsTorchFile *file, const MfsTorchChanges *changes,
                         MfsCommit *commit, GError **error);
bool mfs_torch_zip_create(const GString *pickle, const GArray *storages, MfsFile *out,
                          GError **error);

/* legacy_file.c */

bool mfs_torch_legacy_recognise(GBytes *head);
bool mfs_torch_legacy_open(MfsTorchFile *file, MfsArena *arena, GError **error);
bool mfs_torch_legacy_stage(const MfsTorchFile *file, const MfsTorchChanges *changes,
                            MfsCommit *commit, GError **error);

/* storage_types.c */

/* What a persistent id says. */
typedef struct {
    char key[256];
    MfsDtype dtype; /* uint8 for an untyped storage; opaque if the class is unknown */
    uint64_t count;
    uint64_t view_offset; /* in elements: old files have storages that are parts of others */
} MfsTorchStorageId;

/* False unless `value` is the id of a storage. */
bool mfs_torch_parse_storage_id(const MfsPickleValue *value, MfsTorchStorageId *id);
/* The dtype that a global such as torch.float32 names; opaque if it is unknown. */
MfsDtype mfs_torch_parse_dtype(const MfsPickleValue *global);
/* The class of storage for `dtype`, in the module torch. NULL for the types that have none. */
const char *mfs_torch_storage_class(MfsDtype dtype);
/* Whether `dtype` is one of PyTorch's. */
bool mfs_torch_has_dtype(MfsDtype dtype);

/* numpy_values.c */

bool mfs_torch_is_array(const MfsPickleValue *value);
/* Describes an array or a scalar of NumPy. Gives its bytes, or NULL if it holds objects. */
GBytes *mfs_torch_parse_array(const MfsPickleValue *value, MfsNpyHeader *header);

/* signs.c */

/* `data` with the sign bits flipped. Flipping twice gives the first bytes. */
MfsData mfs_torch_flip_signs(MfsData data, MfsDtype dtype, MfsTorchFlips flips, MfsArena *arena);

/* tensors.c */

typedef struct MfsTorchTensorReader MfsTorchTensorReader;

MfsTorchTensorReader *mfs_torch_tensor_reader_new(MfsCatalogue *catalogue, const MfsTorchFile *file,
                                                  const MfsTorchPickle *pickle);
void mfs_torch_tensor_reader_free(MfsTorchTensorReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsTorchTensorReader, mfs_torch_tensor_reader_free)

/* Whether `value` is a tensor, a storage or an array of NumPy. */
bool mfs_torch_is_tensor(const MfsPickleValue *value);
/* Completes `entry` and its origin from such a value, and adds it to the catalogue. */
bool mfs_torch_add_tensor(MfsTorchTensorReader *reader, const MfsPickleValue *value,
                          MfsEntry *entry, GError **error);

/* walk.c */

/* Adds the tensors of the shard's open file to the catalogue, and sets the file's `root`. */
bool mfs_torch_walk(MfsModel *model, MfsShard *shard, GError **error);

/* imports.c and values_json.c make the documents. They are given the model's MfsShards. */

GBytes *mfs_torch_render_imports(const void *shards, GError **error);
GBytes *mfs_torch_render_values(const void *context, GError **error);

/* overwrite.c */

bool mfs_torch_check_overwrite(const MfsEdits *edits, const MfsEntry *entry, GError **error);
/* Writes a storage with the new values of its views, at the end of `to`. */
bool mfs_torch_write_storage(const MfsTorchStorage *storage, const MfsEdits *edits, MfsFile *to,
                             uint64_t offset, GError **error);

/* create.c */

/* Refuses a dtype or a shape that a new tensor cannot have. */
bool mfs_torch_check_new(const MfsTensor *tensor, bool is_legacy, GError **error);
/* Appends the opcodes for a tensor that is the whole of the storage `key`. */
void mfs_torch_write_tensor(GString *out, const MfsTensor *tensor, const char *key, bool is_legacy);
extern const MfsCreator mfs_torch_creator;

/* dict_edit.c */

/* What becomes of an item that leads to tensors. */
typedef struct {
    const MfsPickleItem *item; /* NULL for a new one */
    const GString *key;        /* NULL if the key stays */
    const GString *opcodes;    /* of a new item's value */
    bool removed;
} MfsTorchItemEdit;

/* Splices the `edits` (MfsTorchItemEdit) into a dict, whose other keys and _metadata follow. */
bool mfs_torch_edit_dict(MfsPickleSplice *splice, const MfsPickleValue *dict, const GArray *edits,
                         GError **error);

/* plan.c */

/*
 * Turns the renames and removals of a shard's tensors, and the `added` entries, into changes to its
 * pickle. Appends to `new_storages`, which then borrows from `arena`.
 */
MfsPickleSplice *mfs_torch_plan(const MfsModel *model, const MfsShard *shard, const MfsEdits *edits,
                                GPtrArray *added, GArray *new_storages, MfsArena *arena,
                                GError **error);

/* edit.c: the backend's functions, and those of MfsShardFormat. */

bool mfs_torch_check_edit(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                          GError **error);
bool mfs_torch_check_operation(const MfsModel *model, const MfsEdits *edits, GError **error);
bool mfs_torch_check_all_edits(const MfsModel *model, const MfsEdits *edits, GError **error);
void mfs_torch_warn_of_edit(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                            GPtrArray *warnings);
bool mfs_torch_stage_shard(const void *model, const MfsEdits *edits, const MfsShardPlan *plan,
                           MfsCommit *commit, GError **error);
