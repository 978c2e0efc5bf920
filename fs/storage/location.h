/* From what the user typed to a format, a folder and an anchor. */
#pragma once

#include "foreign.h"
#include "modelfs/formats/table.h"
#include "modelfs/storage/model.h"

typedef struct {
    const MfsFormat *format;
    MfsFolder *folder;
    char *anchor;
    char *pointer; /* the file that said which model is meant, if one did */
} MfsModelLocation;

bool mfs_location_find(const char *path, MfsModelLocation *location, GError **error);
void mfs_location_clear(MfsModelLocation *location);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MfsModelLocation, mfs_location_clear)

/* The format that claims `anchor`, or NULL. */
const MfsFormat *mfs_location_format_of(MfsFolder *folder, const char *anchor);
/* Whether the model's format would recognise its anchor, were that named. */
bool mfs_location_is_claimed(const MfsModel *model);
/* Takes no lock. */
MfsModel *mfs_location_open(const MfsModelLocation *location, MfsLayout layout, GError **error);
