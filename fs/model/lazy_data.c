#include "modelfs/model/lazy_data.h"

#include "modelfs/base/scope.h"

#include <string.h>

typedef struct {
    MfsTextMaker make;
    const void *context;
    pthread_mutex_t lock;
    GBytes *text;
} Lazy;

static GBytes *get_text(Lazy *lazy, GError **error)
{
    MFS_LOCK_SCOPE(&lazy->lock);
    if (!lazy->text)
        lazy->text = lazy->make(lazy->context, error);
    return lazy->text;
}

static bool measure_text(void *lazy, uint64_t *size, GError **error)
{
    GBytes *text = get_text(lazy, error);
    *size = text ? g_bytes_get_size(text) : 0;
    return text;
}

static bool read_text(void *lazy, uint64_t offset, void *buffer, size_t size, GError **error)
{
    GBytes *text = get_text(lazy, error);
    if (text)
        memcpy(buffer, (const char *)g_bytes_get_data(text, NULL) + offset, size);
    return text;
}

static void clear_lazy(void *lazy)
{
    g_bytes_unref(((Lazy *)lazy)->text);
}

MfsData mfs_lazy_data(MfsArena *arena, MfsTextMaker make, const void *context)
{
    static const MfsDecoder decoder = {read_text, measure_text};
    Lazy *lazy = mfs_arena_own(arena, mfs_arena_alloc(arena, sizeof *lazy), clear_lazy);
    *lazy = (Lazy){make, context, PTHREAD_MUTEX_INITIALIZER};
    return (MfsData){.size = MFS_SIZE_UNKNOWN, .decoder = &decoder, .source = lazy};
}
