/*
 * Keras 3's model.export() stores each weight twice: the eager loader computes with the one under
 * `variables`, the graph loader with the one under `_all_variables`. Nothing links the two but
 * their name and their bytes.
 */
#include "objects.h"

static guint hash_likeness(const void *pointer)
{
    const MfsTf2Value *value = pointer;
    return g_str_hash(value->object->name) ^ value->stored->checksum;
}

static gboolean are_alike(const void *a_pointer, const void *b_pointer)
{
    const MfsTf2Value *a = a_pointer;
    const MfsTf2Value *b = b_pointer;
    return g_str_equal(a->object->name, b->object->name) &&
           a->stored->checksum == b->stored->checksum &&
           a->stored->tensor.dtype == b->stored->tensor.dtype &&
           mfs_shape_equal(a->stored->tensor.shape, b->stored->tensor.shape);
}

/* From a value to a queue of the values in `list` with its name and bytes. Fills `members`. */
static GHashTable *group_alike(const MfsTf2Object *list, GHashTable *members)
{
    GHashTable *groups =
        g_hash_table_new_full(hash_likeness, are_alike, NULL, (GDestroyNotify)g_queue_free);
    for (uint32_t i = 0; i < list->edge_count; i++) {
        MfsTf2Value *value = list->edges[i].to->value;
        if (!value || !g_hash_table_add(members, value))
            continue;
        GQueue *group = g_hash_table_lookup(groups, value);
        if (group) {
            value->is_pairing_unclear = true;
            ((MfsTf2Value *)g_queue_peek_head(group))->is_pairing_unclear = true;
        } else {
            group = g_queue_new();
            g_hash_table_insert(groups, value, group);
        }
        g_queue_push_tail(group, value);
    }
    return groups;
}

void mfs_tf2_objects_pair_keras3_copies(MfsTf2Objects *objects)
{
    const MfsTf2Object *originals = mfs_tf2_object_child(objects->all, "variables");
    const MfsTf2Object *copies = mfs_tf2_object_child(objects->all, "_all_variables");
    if (!originals || !copies)
        return;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) groups = group_alike(originals, seen);
    for (uint32_t i = 0; i < copies->edge_count; i++) {
        MfsTf2Value *copy = copies->edges[i].to->value;
        GQueue *group =
            copy && g_hash_table_add(seen, copy) ? g_hash_table_lookup(groups, copy) : NULL;
        MfsTf2Value *original = group ? g_queue_pop_head(group) : NULL;
        if (!original)
            continue;
        original->counterpart = copy;
        copy->counterpart = original;
        copy->is_copy = true;
        copy->is_pairing_unclear = original->is_pairing_unclear;
    }
}
