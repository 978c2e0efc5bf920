/*
 * Which stored member of a list each record in the config stands for. A member lies at its class
 * and a count, but the config need not list the same members as were counted. So a position is
 * trusted only where the counts agree, and a record that the file does not settle stays unpaired.
 */
#pragma once

#include "objects.h"

typedef struct {
    MfsKerasObjects *objects;
    const MfsKerasObject *owner; /* already bound to its own record */
    const MfsKerasObject *list;  /* a child of `owner`; NULL if nothing of the list is stored */
    GHashTable *first_records;   /* from a "shared_object_id" to the first record that has it */
} MfsKerasList;

/* Gives the MfsKerasObject, or NULL, for each of `records`. Adds to `first_records`. */
GPtrArray *mfs_keras_pair_list(MfsKerasList list, const GPtrArray *records);

/* Whether an earlier record stands for the same layer. If not, this one becomes the first. */
bool mfs_keras_record_is_repeat(GHashTable *first_records, const MfsJsonValue *record);
/* The record's class as a stored path spells it. The caller frees it. */
char *mfs_keras_record_path_class(const MfsJsonValue *record, bool is_keras3);
/* "dense" for "dense_3". The caller frees it. */
char *mfs_keras_without_count(const char *text);
