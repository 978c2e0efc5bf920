/* What follows -o. */
#pragma once

#include "modelfs/tree/session.h"

/* Each takes the options of those before it too. */
typedef enum {
    MFS_OPTIONS_NONE,
    MFS_OPTIONS_READ,
    MFS_OPTIONS_EDIT,
    MFS_OPTIONS_MOUNT
} MfsOptionScope;

typedef struct {
    MfsSessionOptions session;
    char *output;
    int64_t uid, gid, umask; /* negative unless given */
    bool all;
    bool no_utab;
    bool quiet;
    bool no_fail;
    bool remount;
    GPtrArray *given;  /* every option that has an effect on the mount */
    GPtrArray *passed; /* those of them that are for libfuse */
} MfsOptions;

/* `lists` holds each -o's argument, in which a backslash protects a comma. */
bool mfs_options_parse(const GPtrArray *lists, MfsOptionScope scope, MfsOptions *options,
                       GError **error);
void mfs_options_clear(MfsOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MfsOptions, mfs_options_clear)

void mfs_options_print_help(MfsOptionScope scope, bool takes_folders);
