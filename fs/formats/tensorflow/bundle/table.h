/*
 * The sorted table, taken from LevelDB, that holds a bundle's index or a whole V1 checkpoint:
 * checksummed blocks of rows, an index of the blocks, and a footer.
 */
#pragma once

#include "modelfs/model/data.h"

/* Keys are unique, sorted bytewise, and may hold NULs. */
typedef struct {
    const char *key;
    size_t key_size;
    const uint8_t *value;
    size_t value_size;
} MfsTfTableRow;

int mfs_tf_table_compare_keys(const char *a, size_t a_size, const char *b, size_t b_size);

/* Reading. Any thread may read an open table. */

typedef struct MfsTfTable MfsTfTable;

/* Whether `file` ends as a table does. */
bool mfs_tf_table_recognise(MfsFile *file);
/* Reads only the index of the blocks. Borrows `file`. */
MfsTfTable *mfs_tf_table_open(MfsFile *file, GError **error);
void mfs_tf_table_free(MfsTfTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsTfTable, mfs_tf_table_free)

/* Visits every row in order, and so verifies every checksum. A row lasts only for its visit. */
typedef bool (*MfsTfTableVisitor)(void *context, const MfsTfTableRow *row, GError **error);
bool mfs_tf_table_scan(const MfsTfTable *table, MfsTfTableVisitor visit, void *context,
                       GError **error);
/* The value of `key`, for the price of one block. A key that is absent counts as damage. */
GBytes *mfs_tf_table_get(const MfsTfTable *table, const char *key, size_t key_size, GError **error);
/*
 * Where in the file the value of `key` is, verified but not loaded. Leaves `range` as it is unless
 * the value's block is large and not compressed.
 */
bool mfs_tf_table_find_range(const MfsTfTable *table, const char *key, size_t key_size,
                             MfsData *range, GError **error);

/* Writing. */

/* Fills the empty `file` with `rows`, which are sorted and unique. */
bool mfs_tf_table_write(MfsFile *file, const MfsTfTableRow *rows, size_t count, GError **error);
