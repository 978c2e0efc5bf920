/*
 * Writes pickles: new ones, and old ones with some dict items changed. Only opcodes that PyTorch's
 * weights_only reader takes are added.
 */
#pragma once

#include "modelfs/containers/pickle/pickle.h"

/* The opcodes that have no argument, for use as strings. */
#define MFS_PICKLE_OP_BEGIN "\x80\x02" /* protocol 2 */
#define MFS_PICKLE_OP_STOP "."
#define MFS_PICKLE_OP_MARK "("
#define MFS_PICKLE_OP_NONE "N"
#define MFS_PICKLE_OP_FALSE "\x89"
#define MFS_PICKLE_OP_EMPTY_TUPLE ")"
#define MFS_PICKLE_OP_TUPLE "t"
#define MFS_PICKLE_OP_EMPTY_LIST "]"
#define MFS_PICKLE_OP_APPEND "a"
#define MFS_PICKLE_OP_SETITEM "s"
#define MFS_PICKLE_OP_REDUCE "R"
#define MFS_PICKLE_OP_PERSISTENT "Q"

void mfs_pickle_write_string(GString *out, const char *text, size_t size);
void mfs_pickle_write_size(GString *out, uint64_t size);
void mfs_pickle_write_global(GString *out, const char *module, const char *name);

/*
 * Changes to one pickle, in any order. None may lie within an item that is removed. All other
 * opcodes keep their bytes, except that frames are dropped, and a value whose definition is
 * removed is defined at its next use instead.
 */
typedef struct MfsPickleSplice MfsPickleSplice;

MfsPickleSplice *mfs_pickle_splice_new(const MfsPickle *pickle);
void mfs_pickle_splice_free(MfsPickleSplice *splice);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsPickleSplice, mfs_pickle_splice_free)

/* For an item whose key is a string. Other uses of that string keep the old text. */
void mfs_pickle_splice_rename(MfsPickleSplice *splice, const MfsPickleItem *item,
                              const GString *key);
void mfs_pickle_splice_remove(MfsPickleSplice *splice, const MfsPickleItem *item);
/* Gives `dict` a last item, whose value the `opcodes` build without the memo. */
void mfs_pickle_splice_add(MfsPickleSplice *splice, const MfsPickleValue *dict, const GString *key,
                           const GString *opcodes);
bool mfs_pickle_splice_is_empty(const MfsPickleSplice *splice);
GBytes *mfs_pickle_splice_apply(MfsPickleSplice *splice, GError **error);
