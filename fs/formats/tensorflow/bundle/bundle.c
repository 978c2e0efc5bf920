/* Looks entries and their bytes up in an open bundle. */
#include "internal.h"

#include "modelfs/model/name.h"

MfsData mfs_bundle_piece_data(const MfsBundleRecord *record, const MfsBundlePiece *piece)
{
    const MfsBundleRow *row = mfs_bundle_row(record->bundle, piece->row);
    const MfsBundleShard *shard = &record->bundle->shards[row->shard];
    if (row->size == 0)
        return (MfsData){0};
    if (shard->problem && (!shard->file || row->offset + row->size > mfs_file_size(shard->file)))
        return (MfsData){.size = row->size, .unreadable = shard->problem};
    return mfs_data_of_range(shard->file, row->offset, row->size);
}

uint64_t mfs_bundle_piece_elements(const MfsBundleRecord *record, const MfsBundlePiece *piece)
{
    MfsShape shape = record->entry.tensor.shape;
    uint64_t count = 1;
    for (int i = 0; i < shape.rank; i++)
        count *= piece->start ? piece->length[i] : shape.dims[i];
    return count;
}

size_t mfs_bundle_count(const MfsBundle *bundle)
{
    return bundle ? bundle->records->len : 0;
}

const MfsBundleEntry *mfs_bundle_at(const MfsBundle *bundle, size_t position)
{
    return &g_array_index(bundle->records, MfsBundleRecord, position).entry;
}

size_t mfs_bundle_seek(const MfsBundle *bundle, const char *key, size_t size)
{
    size_t low = 0;
    size_t high = mfs_bundle_count(bundle);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const MfsBundleEntry *entry = mfs_bundle_at(bundle, middle);
        if (mfs_tf_table_compare_keys(entry->key, entry->key_size, key, size) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const MfsBundleEntry *mfs_bundle_find(const MfsBundle *bundle, const char *key, size_t size)
{
    size_t position = mfs_bundle_seek(bundle, key, size);
    if (position == mfs_bundle_count(bundle))
        return NULL;
    const MfsBundleEntry *entry = mfs_bundle_at(bundle, position);
    return mfs_tf_table_compare_keys(entry->key, entry->key_size, key, size) == 0 ? entry : NULL;
}

const MfsBundleEntry *mfs_bundle_object_graph(const MfsBundle *bundle)
{
    return mfs_bundle_find(bundle, MFS_OBJECT_GRAPH_KEY, strlen(MFS_OBJECT_GRAPH_KEY));
}

size_t mfs_bundle_shard_count(const MfsBundle *bundle)
{
    return bundle ? bundle->shard_count : 0;
}

GPtrArray *mfs_bundle_shard_problems(const MfsBundle *bundle)
{
    GPtrArray *problems = g_ptr_array_new();
    for (uint32_t i = 0; bundle && i < bundle->shard_count; i++)
        if (bundle->shards[i].problem && bundle->shards[i].end > 0)
            g_ptr_array_add(problems, (char *)bundle->shards[i].problem);
    return problems;
}

MfsEntry mfs_bundle_describe(const MfsBundleEntry *entry, MfsCatalogue *catalogue, GString *name)
{
    mfs_name_append_key(g_string_truncate(name, 0), entry->key, entry->key_size, '/');
    bool needs_escapes = strcspn(entry->key, "%") < entry->key_size;
    return (MfsEntry){
        .kind = MFS_ENTRY_TENSOR,
        .name = name->str,
        .key =
            needs_escapes ? mfs_catalogue_key(catalogue, entry->key, entry->key_size) : entry->key,
        .tensor = entry->tensor,
        .origin = (void *)entry,
    };
}
