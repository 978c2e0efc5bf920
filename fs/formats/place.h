/* From what the user typed to a format, a folder and an anchor. */
#pragma once

#include "modelfs/formats/model.h"

/* The table of formats. It ends in NULL. */
extern const MfsFormat *const mfs_formats[];

typedef struct {
    const MfsFormat *format;
    MfsFolder *folder;
    char *anchor;
    char *pointer; /* the file that said which model is meant, if one did */
} MfsPlace;

bool mfs_place_find(const char *path, MfsPlace *place, GError **error);
void mfs_place_clear(MfsPlace *place);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MfsPlace, mfs_place_clear)

/* Whether the model's format would recognise its anchor, were that named. */
bool mfs_place_is_claimed(const MfsModel *model);
/* Takes no lock. */
MfsModel *mfs_place_open(const MfsPlace *place, MfsLayout layout, GError **error);

/* What a file that no format claims is, and what to do about it; NULL if we cannot tell. */
const char *mfs_foreign_describe(MfsFile *file, GBytes *head);
/* The same, but only if a download has left something else in the place of the file. */
const char *mfs_foreign_failed_download(MfsFile *file);
