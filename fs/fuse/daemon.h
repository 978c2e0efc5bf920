/* What the callbacks share. They only translate: every rule is the tree's. */
#pragma once

#include "caller.h"
#include "modelfs/tree/handle.h"

#include <fuse_lowlevel.h>
#include <stdatomic.h>

/* A larger reply would not fit the largest pipe that a user may ask for. */
#define MFS_MAX_TRANSFER (512 << 10)

/* The log of a folder of models has no handle, and a route with no session. */
typedef struct {
    MfsRoute route;
    MfsHandle *handle;
} MfsOpenFile;

void mfs_open_file_free(MfsOpenFile *file);

struct MfsMount {
    MfsRouter *router;
    MfsMountOptions options;
    struct fuse_session *fuse;
    bool mounted;
    dev_t device;
    atomic_bool can_map_direct_io;
    unsigned max_read;
    /* The kernel releases nothing when it lets go of a mount, so open files and listings are kept
     * here. */
    pthread_mutex_t lock;
    GHashTable *files;   /* a set of MfsOpenFile */
    GHashTable *folders; /* a set of MfsOpenFolder */
    MfsConversation conversations[8];
    /* How far the commit for `modelfs umount` is. */
    _Atomic uint64_t bytes_done, bytes_total;
};

static inline MfsMount *mfs_mount_of(fuse_req_t request)
{
    return fuse_req_userdata(request);
}

/* Reports `error` and replies with its errno, or with 0. For a request that has no MfsCaller. */
void mfs_reply_status(fuse_req_t request, fuse_ino_t number, const GError *error);
/* The same for a request that only looks. That something is not there is not worth a report. */
void mfs_reply_look_failed(fuse_req_t request, fuse_ino_t number, const GError *error);
struct fuse_entry_param mfs_reply_entry_of(const MfsMount *mount, const MfsInode *inode);

void mfs_add_name_operations(struct fuse_lowlevel_ops *operations);
void mfs_add_folder_operations(struct fuse_lowlevel_ops *operations);
void mfs_add_file_operations(struct fuse_lowlevel_ops *operations);
void mfs_add_attribute_operations(struct fuse_lowlevel_ops *operations);
void mfs_add_commit_operations(struct fuse_lowlevel_ops *operations);

/* Asks the kernel to allow shared mappings under direct I/O: before serving, and then at INIT. */
void mfs_direct_map_prepare(MfsMount *mount);
void mfs_direct_map_negotiate(MfsMount *mount, struct fuse_conn_info *connection);
/* Turns a capability on, if the kernel has it, or off. */
bool mfs_connection_want(struct fuse_conn_info *connection, uint64_t capability, bool wanted);

/* Answers a read, by splice where the bytes are a range of a file. */
void mfs_reply_read(fuse_req_t request, fuse_ino_t number, MfsHandle *handle, uint64_t offset,
                    size_t size);
