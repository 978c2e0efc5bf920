#include "values.h"

#define MEMORY_BUDGET (12 << 20)
#define LEAST_DISK_BUDGET (256 << 20)
#define OVERHEAD 256 /* bytes of memory for an entry, which bounds their number */

typedef struct {
    MfsHdf5Chunk chunk;
    const MfsHdf5Values *values;
    uint64_t number;
    unsigned references;
    GList place;
} Entry;

typedef struct {
    GQueue by_use; /* the latest first */
    uint64_t cost;
} Tier;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static GHashTable *entries;
static Tier in_memory;
static Tier on_disk;

static guint hash_entry(const void *key)
{
    const Entry *entry = key;
    return g_direct_hash(entry->values) * 31 + g_int64_hash(&entry->number);
}

static gboolean entries_equal(const void *a, const void *b)
{
    const Entry *one = a;
    const Entry *other = b;
    return one->values == other->values && one->number == other->number;
}

static bool is_in_scratch(const Entry *entry)
{
    return entry->chunk.blob.file && entry->chunk.blob.file != entry->values->hdf5->file;
}

static Tier *tier_of(const Entry *entry)
{
    return is_in_scratch(entry) ? &on_disk : &in_memory;
}

/* Disk is so much cheaper that an entry there must count for more, to bound their number too. */
static uint64_t cost_of(const Entry *entry)
{
    if (is_in_scratch(entry))
        return entry->chunk.blob.size + 16 * OVERHEAD;
    return (entry->chunk.blob.memory ? entry->chunk.blob.size : 0) + OVERHEAD;
}

static void release(Entry *entry)
{
    if (--entry->references > 0)
        return;
    mfs_blob_clear(&entry->chunk.blob);
    g_free(entry);
}

static void evict(Entry *entry)
{
    g_hash_table_remove(entries, entry);
    g_queue_unlink(&tier_of(entry)->by_use, &entry->place);
    tier_of(entry)->cost -= cost_of(entry);
    release(entry);
}

const MfsHdf5Chunk *mfs_hdf5_cache_get(const MfsHdf5Values *values, uint64_t number)
{
    MFS_LOCK_SCOPE(&lock);
    Entry wanted = {.values = values, .number = number};
    Entry *entry = entries ? g_hash_table_lookup(entries, &wanted) : NULL;
    if (!entry)
        return NULL;
    g_queue_unlink(&tier_of(entry)->by_use, &entry->place);
    g_queue_push_head_link(&tier_of(entry)->by_use, &entry->place);
    entry->references++;
    return &entry->chunk;
}

static Entry *insert(const MfsHdf5Values *values, uint64_t number, MfsHdf5Chunk *chunk);

/* Without a scratch file, the chunk is just decoded again. */
static void push_out(Entry *entry)
{
    entry->references++;
    evict(entry);
    MfsHdf5Chunk copy = {.unread = entry->chunk.unread};
    if (copy.unread && entry->chunk.blob.memory && !entry->chunk.is_fill &&
        mfs_blob_spill(&entry->chunk.blob, &copy.blob, NULL))
        insert(entry->values, entry->number, &copy);
    mfs_blob_clear(&copy.blob);
    release(entry);
}

static Entry *insert(const MfsHdf5Values *values, uint64_t number, MfsHdf5Chunk *chunk)
{
    Entry *entry = g_new(Entry, 1);
    *entry = (Entry){*chunk, values, number, .references = 1, .place.data = entry};
    *chunk = (MfsHdf5Chunk){0};

    Tier *tier = tier_of(entry);
    uint64_t budget = tier == &on_disk ? LEAST_DISK_BUDGET + 2 * values->band_size : MEMORY_BUDGET;
    tier->cost += cost_of(entry);
    while (tier->cost > budget && tier->by_use.tail)
        push_out(tier->by_use.tail->data);
    g_hash_table_add(entries, entry);
    g_queue_push_head_link(&tier->by_use, &entry->place);
    return entry;
}

const MfsHdf5Chunk *mfs_hdf5_cache_put(const MfsHdf5Values *values, uint64_t number,
                                       MfsHdf5Chunk *chunk)
{
    MFS_LOCK_SCOPE(&lock);
    if (!entries)
        entries = g_hash_table_new(hash_entry, entries_equal);
    Entry *entry = insert(values, number, chunk);
    entry->references++;
    return &entry->chunk;
}

void mfs_hdf5_cache_release(const MfsHdf5Chunk *chunk, uint64_t bytes_read)
{
    MFS_LOCK_SCOPE(&lock);
    Entry *entry = (Entry *)chunk;
    entry->chunk.unread -= MIN(entry->chunk.unread, bytes_read);
    release(entry);
}

static void forget_on(const Tier *tier, const MfsHdf5 *hdf5)
{
    for (GList *place = tier->by_use.head, *next; place; place = next) {
        next = place->next;
        if (((Entry *)place->data)->values->hdf5 == hdf5)
            evict(place->data);
    }
}

void mfs_hdf5_cache_forget(const MfsHdf5 *hdf5)
{
    MFS_LOCK_SCOPE(&lock);
    forget_on(&in_memory, hdf5);
    forget_on(&on_disk, hdf5);
    mfs_blob_trim();
}
