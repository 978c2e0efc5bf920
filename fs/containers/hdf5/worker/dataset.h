/* An open dataset, with the facts that reading and writing need. */
#pragma once

#include "types.h"

typedef struct {
    MfsHid id;
    MfsHid properties;
    MfsHid space;
    MfsHid type; /* for transfers */
    MfsTypeInfo info;
    MfsShape shape;
    bool is_chunked;
    uint64_t dims[MFS_MAX_RANK];
    uint64_t chunk[MFS_MAX_RANK]; /* all 1 unless it is chunked */
    uint64_t chunk_size;
} MfsDataset;

/* Takes over `id`. Refuses a dataset whose values lie outside the file. Clear it in any case. */
bool mfs_dataset_init(MfsDataset *dataset, hid_t id, GError **error);
void mfs_dataset_clear(MfsDataset *dataset);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MfsDataset, mfs_dataset_clear)

/* These move the elements of `box`. To read, `room` is the shape of the buffer. */
bool mfs_dataset_read(const MfsDataset *dataset, const MfsBox *box, const uint64_t *room,
                      void *buffer, GError **error);
bool mfs_dataset_write(const MfsDataset *dataset, const MfsBox *box, const void *elements,
                       GError **error);
/* How many elements to move at a time. */
uint64_t mfs_dataset_piece(const MfsDataset *dataset);
