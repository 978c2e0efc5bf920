/* Serves a model, or a folder of models, to the kernel. */
#pragma once

#include "modelfs/tree/router.h"

typedef struct MfsMount MfsMount;

typedef struct {
    const char *source;      /* what mount(8) lists */
    const char *mount_point; /* absolute */
    const GPtrArray *given;  /* every option that has an effect, unescaped */
    const GPtrArray *passed; /* those of them that are for libfuse */
    int64_t uid, gid, umask; /* each overrides the model's, unless it is negative */
    /* Called once the kernel has been answered. */
    void (*ready)(void *context);
    void *context;
    bool quiet; /* nothing is written to callers' terminals */
} MfsMountOptions;

/* Fails, with the remedy, if this user cannot mount anything here. */
bool mfs_mount_check_device(GError **error);

MfsMount *mfs_mount_new(MfsRouter *router, const MfsMountOptions *options, GError **error);
/* Serves until it is unmounted (true), or until a signal or an error ends it (false). */
bool mfs_mount_serve(MfsMount *mount);
/* Unmounts, if that has not happened. */
void mfs_mount_free(MfsMount *mount);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsMount, mfs_mount_free)
