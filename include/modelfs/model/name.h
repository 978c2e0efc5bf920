/*
 * A name is components joined by '/'. Within a component, '%', '/' and NUL are written %XX, and
 * an empty component is "%". So most names are their own storage key, and any key has a name.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Adds one component, given as raw bytes. */
void mfs_name_append(GString *name, const char *component, size_t size);
/* Adds the components of `key`, which is split at each `separator`. */
void mfs_name_append_key(GString *name, const char *key, size_t size, char separator);
/* The raw components joined by `separator`. The caller frees it. */
GString *mfs_name_to_key(const char *name, char separator);
/* The same with '/', as a string, which ends at any NUL within. */
char *mfs_name_to_text(const char *name);
/* Whether any component holds `byte`, so that a key joined by it would split differently. */
bool mfs_name_component_has(const char *name, char byte);

/* The last component, still escaped. */
const char *mfs_name_leaf(const char *name);
/* What follows `scope` and its '/', or NULL if `name` is not below it. All is below "". */
const char *mfs_name_below(const char *name, const char *scope);
