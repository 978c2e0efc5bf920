/* What a file of the tree held at one moment. It outlives edits and commits, and needs no lock. */
#pragma once

#include "../nodes/node_view.h"
#include "modelfs/tree/handle.h"

typedef struct MfsSnapshot MfsSnapshot;

/* Needs `lock`, and a prepared node: see mfs_node_view_prepare(). */
MfsSnapshot *mfs_snapshot_take(MfsSession *session, MfsNodeView item, GError **error);
MfsSnapshot *mfs_snapshot_of_file(MfsFile *file);
MfsSnapshot *mfs_snapshot_ref(MfsSnapshot *snapshot);
void mfs_snapshot_unref(MfsSnapshot *snapshot);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsSnapshot, mfs_snapshot_unref)

/* The bytes, in the view that it was taken in. They live as long as the snapshot. */
const MfsData *mfs_snapshot_data(const MfsSnapshot *snapshot);
/* Fails as stale if another program has rewritten a file that the bytes come from. */
bool mfs_snapshot_check_unchanged(const MfsSnapshot *snapshot, GError **error);
