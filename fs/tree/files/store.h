/* Taking a finished file as the new content of a tensor or a document. Needs `editing`. */
#pragma once

#include "../nodes/node_view.h"

/* What was there before, for as long as the writer may yet turn out to have failed. */
typedef struct {
    bool valid;
    bool added;
    MfsData values; /* with no file if it had none held */
    GBytes *text;
    uint64_t commits;
} MfsFormer;

bool mfs_store_check_writable(MfsSession *session, MfsNodeView spot, GError **error);
/* Refuses what cannot be a piece of this content, so that the write fails and not the close. */
bool mfs_store_check_piece(MfsSession *session, MfsNodeView spot, uint64_t offset,
                           const void *bytes, size_t size, GError **error);
/* `content` may be kept, so it must not shrink unless mfs_store_retract() is called. */
bool mfs_store(MfsSession *session, MfsNodeView spot, MfsFile *content, GError **error);

void mfs_store_remember(const MfsSession *session, MfsNodeView spot, MfsFormer *former);
/* Does nothing if there has been a commit since. */
void mfs_store_retract(MfsSession *session, MfsNodeView spot, MfsFormer *former);
void mfs_former_clear(MfsFormer *former);
