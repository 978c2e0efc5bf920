/* Reading, writing and copying attributes. */
#pragma once

#include "types.h"

typedef struct {
    const char *name;
    MfsHid id;
    MfsHid type;
    MfsHid space;
    MfsTypeInfo info;
    uint64_t count;
    char *elements; /* in `type`; NULL until loaded */
} MfsAttribute;

typedef bool (*MfsAttributeAction)(MfsAttribute *attribute, void *context, GError **error);

/* Opens each attribute in turn, without loading it. */
bool mfs_attributes_each(hid_t object, H5_index_t order, MfsAttributeAction act, void *context,
                         GError **error);
bool mfs_attribute_load(MfsAttribute *attribute, GError **error);
/* Loads it, and appends its value: one string as it is, and all else much as JSON. */
bool mfs_attribute_render(MfsAttribute *attribute, GString *out, GError **error);

/* Whether `object` has an attribute `name` that is the string `text`. */
bool mfs_attribute_says(hid_t object, const char *name, const char *text);
bool mfs_attribute_remove(hid_t object, const char *name, GError **error);
/* Sets an attribute from a name, MfsHdf5TextFlags, a count and items. */
bool mfs_attribute_set_text(hid_t object, MfsCursor *request, GError **error);
