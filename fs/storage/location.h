/* From what the user typed to a format, a folder and an anchor. */
#pragma once

#include "modelfs/formats/table.h"
#include "modelfs/storage/model.h"

typedef struct {
    const MfsFormat *format;
    MfsFolder *folder;
    char *anchor;
    char *pointer; /* the file that said which model is meant, if one did */
} MfsModelLocation;

bool mfs_location_find(const char *path, MfsModelLocation *place, GError **error);
void mfs_location_clear(MfsModelLocation *place);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MfsModelLocation, mfs_location_clear)

/* Whether the model's format would recognise its anchor, were that named. */
bool mfs_location_is_claimed(const MfsModel *model);
/* Takes no lock. */
MfsModel *mfs_location_open(const MfsModelLocation *place, MfsLayout layout, GError **error);

/* What a file that no format claims is, and what to do about it; NULL if we cannot tell. */
const char *mfs_foreign_describe(MfsFile *file, GBytes *head);
/* The same, but only if a download has left something else in the place of the file. */
const char *mfs_foreign_failed_download(MfsFile *file);
