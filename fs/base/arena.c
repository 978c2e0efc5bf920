#include "modelfs/base/arena.h"

#include <stdalign.h>
#include <stdint.h>
#include <string.h>

enum {
    BLOCK_SIZE = 64 << 10,
    MAX_SHARED_SIZE = BLOCK_SIZE / 8, /* anything larger gets a block of its own */
};

typedef struct Owned {
    void *object;
    GDestroyNotify destroy;
    struct Owned *next;
} Owned;

struct MfsArena {
    Owned *owned;
    GPtrArray *blocks; /* a reset keeps the first */
    char *block;       /* the one that is being filled */
    size_t used;
};

MfsArena *mfs_arena_new(void)
{
    MfsArena *arena = g_new0(MfsArena, 1);
    arena->blocks = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(arena->blocks, g_malloc(BLOCK_SIZE));
    mfs_arena_reset(arena);
    return arena;
}

void mfs_arena_reset(MfsArena *arena)
{
    for (; arena->owned; arena->owned = arena->owned->next)
        arena->owned->destroy(arena->owned->object);
    g_ptr_array_set_size(arena->blocks, 1);
    arena->block = arena->blocks->pdata[0];
    arena->used = 0;
}

void mfs_arena_free(MfsArena *arena)
{
    if (!arena)
        return;
    mfs_arena_reset(arena);
    g_ptr_array_unref(arena->blocks);
    g_free(arena);
}

static void *add_block(MfsArena *arena, void *block)
{
    g_ptr_array_add(arena->blocks, block);
    return block;
}

static char *take(MfsArena *arena, size_t size, size_t alignment)
{
    if (size > MAX_SHARED_SIZE)
        return add_block(arena, g_malloc0(size));
    size_t start = (arena->used + alignment - 1) & ~(alignment - 1);
    if (start + size > BLOCK_SIZE) {
        arena->block = add_block(arena, g_malloc(BLOCK_SIZE));
        start = 0;
    }
    arena->used = start + size;
    return memset(arena->block + start, 0, size);
}

void *mfs_arena_alloc(MfsArena *arena, size_t size)
{
    return take(arena, MAX(size, 1), alignof(uint64_t));
}

char *mfs_arena_copy(MfsArena *arena, const void *bytes, size_t size)
{
    char *copy = take(arena, size + 1, 1);
    return size > 0 ? memcpy(copy, bytes, size) : copy;
}

char *mfs_arena_strdup(MfsArena *arena, const char *text)
{
    return text ? mfs_arena_copy(arena, text, strlen(text)) : NULL;
}

char *mfs_arena_vprintf(MfsArena *arena, const char *format, va_list arguments)
{
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    return mfs_arena_strdup(arena, text);
}

char *mfs_arena_printf(MfsArena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = mfs_arena_vprintf(arena, format, arguments);
    va_end(arguments);
    return text;
}

void *mfs_arena_own(MfsArena *arena, void *object, GDestroyNotify destroy)
{
    Owned *owned = mfs_arena_alloc(arena, sizeof *owned);
    *owned = (Owned){object, destroy, arena->owned};
    arena->owned = owned;
    return object;
}
