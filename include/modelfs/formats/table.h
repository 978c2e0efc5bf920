/* The table of formats. Whatever names the formats takes them from here. */
#pragma once

#include "modelfs/formats/format.h"

/* It ends in NULL. */
extern const MfsFormat *const mfs_formats[];

/* The formats' names, as "A, B and C". The caller frees it. */
char *mfs_formats_describe(void);
