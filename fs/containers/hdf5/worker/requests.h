/* The handlers of protocol.h's requests. */
#pragma once

#include "image.h"

/* A file that is open for reading. */
typedef struct {
    uint64_t serial;
    MfsImage image;
    MfsHid file;
} MfsSource;

bool mfs_serve_describe(MfsSource *source, MfsCursor *request, GError **error);
bool mfs_serve_texts(MfsSource *source, MfsCursor *request, GError **error);
bool mfs_serve_render(MfsSource *source, MfsCursor *request, GError **error);
bool mfs_serve_locate(MfsSource *source, MfsCursor *request, GError **error);
bool mfs_serve_chunk(MfsSource *source, MfsCursor *request, GError **error);
bool mfs_serve_values(MfsSource *source, MfsCursor *request, GError **error);
bool mfs_serve_strings(MfsSource *source, MfsCursor *request, GError **error);

bool mfs_serve_begin(MfsCursor *request, const int *fds, MfsRangeMap *borrowed, GError **error);
bool mfs_serve_edit(MfsCursor *request, const int *fds, GError **error);
bool mfs_serve_finish(MfsCursor *request, const int *fds, GError **error);
bool mfs_serve_repack(MfsCursor *request, const int *fds, GError **error);
