/* Between the components of a name (see model/name.h) and the file names that users see. */
#pragma once

#include "modelfs/base/error.h"

typedef struct {
    unsigned duplicate; /* N of "~N"; 0 or 1 for none */
    bool scope;         /* "@": a folder that has a tensor's name */
} MfsMarks;

/* The caller frees all that these return. */

char *mfs_filename_of(const char *component, MfsMarks marks);
/* The same for each component of `name`, with no marks. */
char *mfs_filename_path_of(const char *name);

/* A path as a user typed it, without "." and empty components. */
char *mfs_filename_tidy_path(const char *typed);
/* A file name less its marks. */
char *mfs_filename_stem(const char *filename, MfsMarks *marks);
/* The component for a stem that a user typed. Refuses one that would show as something else. */
char *mfs_filename_to_component(const char *stem, GError **error);
