/* The table of formats. Whatever names the formats takes them from here. */
#pragma once

#include "modelfs/formats/format.h"

/* It ends in NULL. */
extern const MfsFormat *const mfs_formats[];

/* Whether some format's files usually have `suffix`, as mfs_text_suffix() gives it. */
bool mfs_formats_have_suffix(const char *suffix);
/* The formats' names, as "A, B and C". The caller frees it. */
char *mfs_formats_describe(void);
