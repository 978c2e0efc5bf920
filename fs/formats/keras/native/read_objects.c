/* From a model's HDF5 files, its shard index and its config to its identified objects. */
#include "native.h"

#include "shards.h"

MfsKerasObjects *mfs_keras_native_objects(const MfsKerasNative *native, MfsKerasConfig *config,
                                          bool by_position, MfsCatalogue *catalogue, GError **error)
{
    g_autoptr(MfsKerasObjects) objects = mfs_keras_objects_new(native->stores, catalogue, error);
    if (!objects ||
        (native->shards && !mfs_keras_shards_mark_missing(native->shards, objects, error)))
        return NULL;
    objects->is_keras3 = native->version.major >= 3 || objects->has_names || native->shards;
    for (size_t i = 0; native->is_lone_shard && i < objects->link_count; i++)
        if (objects->links[i].position == MFS_KERAS_AT_VARS)
            objects->links[i].object->is_incomplete = true;
    objects->pairs_by_position = by_position;
    mfs_keras_identify(objects, config);
    return g_steal_pointer(&objects);
}
