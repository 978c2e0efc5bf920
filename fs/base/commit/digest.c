#include "digest.h"

enum {
    MAX_WHOLE_SIZE = 32 << 20,
    END_SIZE = 4 << 20,
    SAMPLES = 256,
    SAMPLE_SIZE = 16 << 10,
    BUFFER_SIZE = 256 << 10,
};

bool mfs_digest_add_range(XXH3_state_t *hash, MfsFile *file, uint64_t offset, uint64_t size,
                          GError **error)
{
    g_autofree void *buffer = g_malloc(MIN(size, BUFFER_SIZE));
    for (uint64_t done = 0, piece; done < size; done += piece) {
        piece = MIN(size - done, BUFFER_SIZE);
        if (!mfs_file_read(file, offset + done, buffer, piece, error))
            return false;
        XXH3_64bits_update(hash, buffer, piece);
    }
    return true;
}

static bool add_samples(XXH3_state_t *hash, MfsFile *file, uint64_t size, GError **error)
{
    uint64_t spacing = (size - END_SIZE - END_SIZE) / SAMPLES;
    bool read = mfs_digest_add_range(hash, file, 0, END_SIZE, error);
    for (uint64_t i = 0; read && i < SAMPLES; i++)
        read = mfs_digest_add_range(hash, file, END_SIZE + i * spacing, SAMPLE_SIZE, error);
    return read && mfs_digest_add_range(hash, file, size - END_SIZE, END_SIZE, error);
}

bool mfs_digest_file(MfsFile *file, uint64_t *digest, GError **error)
{
    XXH3_state_t *hash = XXH3_createState();
    XXH3_64bits_reset(hash);
    uint64_t size = mfs_file_size(file);
    bool read = size <= MAX_WHOLE_SIZE ? mfs_digest_add_range(hash, file, 0, size, error)
                                       : add_samples(hash, file, size, error);
    *digest = XXH3_64bits_digest(hash);
    XXH3_freeState(hash);
    return read;
}
