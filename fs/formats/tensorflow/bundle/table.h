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
} MfsTableRow;

int mfs_table_compare_keys(const char *a, size_t a_size, const char *b, size_t b_size);

/* Reading. Any thread may read an open table. */

typedef struct MfsTable MfsTable;

/* Whether `file` ends as a table does. */
bool mfs_table_recognise(MfsFile *file);
/* Reads only the index of the blocks. Borrows `file`. */
MfsTable *mfs_table_open(MfsFile *file, GError **error);
void mfs_table_free(MfsTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsTable, mfs_table_free)

/* Visits every row in order, and so verifies every checksum. A row lasts only for its visit. */
typedef bool (*MfsTableVisitor)(void *context, const MfsTableRow *row, GError **error);
bool mfs_table_scan(const MfsTable *table, MfsTableVisitor visit, void *context, GError **error);
/* The value of `key`, for the price of one block. A key that is absent counts as damage. */
GBytes *mfs_table_get(const MfsTable *table, const char *key, size_t key_size, GError **error);
/*
 * Where in the file the value of `key` is, verified but not loaded. Leaves `range` as it is unless
 * the value's block is large and not compressed.
 */
bool mfs_table_find_range(const MfsTable *table, const char *key, size_t key_size, MfsData *range,
                          GError **error);

/* Writing. */

/* Fills the empty `file` with `rows`, which are sorted and unique. */
bool mfs_table_write(MfsFile *file, const MfsTableRow *rows, size_t count, GError **error);
