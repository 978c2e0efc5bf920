/* The Keras that wrote a model. Its version decides some rules for names and compile settings. */
#pragma once

#include <stdbool.h>

/* Both are 0 if the file does not say. */
typedef struct {
    int major;
    int minor;
} MfsKerasVersion;

/* Reads the start of a text such as "2.2.4-tf". `text` may be NULL. */
MfsKerasVersion mfs_keras_version_parse(const char *text);
/* Whether the version is known, and earlier than that. */
bool mfs_keras_version_is_before(MfsKerasVersion version, int major, int minor);
