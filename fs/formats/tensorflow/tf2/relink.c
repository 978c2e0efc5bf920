/*
 * Renames in a TF2 checkpoint. Restoring follows edges, and finds each key in the object that it
 * reaches. So a folder or a variable that moves gets a new edge, and all within it only new keys.
 */
#include "checkpoint.h"

#include "modelfs/model/name.h"

#include <string.h>

typedef struct {
    const MfsModel *model;
    const MfsEdits *edits;
    MfsTf2Changes *changes;
    GHashTable *ids;   /* from a new name to the id of its object */
    GHashTable *taken; /* "ID/ATTRIBUTE" for each new edge */
    bool *is_bare;     /* for each object, whether it is known to lead to no value */
} Relinking;

static uint32_t id_of(const Relinking *relinking, const MfsTf2Object *object)
{
    return (uint32_t)mfs_tf2_object_id(relinking->changes->objects, object);
}

static char *scope_of(const char *name)
{
    const char *slash = strrchr(name, '/');
    return g_strndup(name, slash ? (gsize)(slash - name) : 0);
}

static const MfsTf2Edge *standing_edge(const Relinking *relinking, uint32_t from, const char *name)
{
    const MfsTf2Changes *changes = relinking->changes;
    const MfsTf2Edge *edge = mfs_tf2_object_edge(mfs_tf2_objects_at(changes->objects, from), name);
    if (!edge || g_hash_table_contains(changes->dropped_edges, edge) ||
        mfs_tf2_change_of(changes, edge->to)->removed)
        return NULL;
    return edge;
}

static bool keeps_values(const Relinking *relinking, const MfsTf2Object *object)
{
    const MfsTf2Changes *changes = relinking->changes;
    for (uint32_t i = 0; i < object->slot_count; i++)
        if (!mfs_tf2_change_of(changes, object->slots[i].slot)->removed)
            return true;
    return object->has_values || mfs_tf2_change_of(changes, object)->new_edges;
}

/* Whether `start` leads to no value. False leaves wrong marks behind, but also ends the commit. */
static bool is_bare(Relinking *relinking, const MfsTf2Object *start)
{
    g_autoptr(GPtrArray) queue = g_ptr_array_new();
    g_ptr_array_add(queue, (void *)start);
    for (guint next = 0; next < queue->len; next++) {
        const MfsTf2Object *object = queue->pdata[next];
        uint32_t id = id_of(relinking, object);
        if (relinking->is_bare[id])
            continue;
        relinking->is_bare[id] = true;
        if (keeps_values(relinking, object))
            return false;
        for (uint32_t i = 0; i < object->edge_count; i++)
            if (standing_edge(relinking, id, object->edges[i].name))
                g_ptr_array_add(queue, object->edges[i].to);
    }
    return true;
}

/* An edge that the tree does not show may be in the way: a second one to a shared variable. */
static bool add_link(Relinking *relinking, uint32_t from, const char *name, uint32_t to,
                     GError **error)
{
    g_autofree char *attribute = mfs_tf2_checkpoint_attribute(mfs_name_leaf(name));
    const MfsTf2Edge *rival = standing_edge(relinking, from, attribute);
    if (!g_hash_table_add(relinking->taken, g_strdup_printf("%u/%s", from, attribute)) ||
        (rival && !is_bare(relinking, rival->to)))
        return mfs_refuse(error,
                          "the object graph already uses %s for something else; "
                          "choose another name",
                          name);
    if (rival)
        g_hash_table_add(relinking->changes->dropped_edges, (void *)rival);
    mfs_tf2_changes_add_edge(relinking->changes, from, attribute, to);
    return true;
}

/* Finds the object whose new name is `scope`, or adds one. */
static bool find_scope(Relinking *relinking, const char *scope, uint32_t *id, GError **error)
{
    void *found = NULL;
    if (g_hash_table_lookup_extended(relinking->ids, scope, NULL, &found)) {
        *id = GPOINTER_TO_UINT(found);
        return true;
    }
    g_autofree char *outer = scope_of(scope);
    uint32_t parent = 0;
    if (!find_scope(relinking, outer, &parent, error))
        return false;
    g_autofree char *attribute = mfs_tf2_checkpoint_attribute(mfs_name_leaf(scope));
    const MfsTf2Edge *edge = standing_edge(relinking, parent, attribute);
    *id = edge ? id_of(relinking, edge->to) : mfs_tf2_changes_add_object(relinking->changes);
    g_hash_table_insert(relinking->ids, g_strdup(scope), GUINT_TO_POINTER(*id));
    return edge || add_link(relinking, parent, scope, *id, error);
}

static bool has_id(const Relinking *relinking, const char *name, const MfsTf2Object *object)
{
    void *id = NULL;
    return g_hash_table_lookup_extended(relinking->ids, name, NULL, &id) &&
           GPOINTER_TO_UINT(id) == id_of(relinking, object);
}

/* Fills `ids`, and gives the entries that have a step and stay. */
static GPtrArray *name_objects(Relinking *relinking)
{
    const GPtrArray *entries = relinking->model->catalogue->entries;
    GPtrArray *reached = g_ptr_array_new();
    g_hash_table_insert(relinking->ids, g_strdup(""), GUINT_TO_POINTER(0));
    for (guint i = 0; i < entries->len; i++) {
        const MfsEntry *entry = entries->pdata[i];
        const MfsTf2CheckpointStep *step = mfs_tf2_checkpoint_step(relinking->model, entry);
        if (!step || mfs_edits_get(relinking->edits, entry).removed)
            continue;
        g_hash_table_insert(relinking->ids, g_strdup(mfs_edits_name(relinking->edits, entry)),
                            GUINT_TO_POINTER(id_of(relinking, step->edge->to)));
        g_ptr_array_add(reached, (void *)entry);
    }
    return reached;
}

static bool move_edges(Relinking *relinking, GError **error)
{
    g_autoptr(GPtrArray) reached = name_objects(relinking);
    g_autoptr(GPtrArray) moving = g_ptr_array_new();
    for (guint i = 0; i < reached->len; i++) {
        const MfsEntry *entry = reached->pdata[i];
        const MfsTf2CheckpointStep *step = mfs_tf2_checkpoint_step(relinking->model, entry);
        const char *name = mfs_edits_name(relinking->edits, entry);
        g_autofree char *scope = scope_of(name);
        if (g_str_equal(mfs_name_leaf(name), mfs_name_leaf(entry->name)) &&
            has_id(relinking, scope, step->parent))
            continue;
        g_hash_table_add(relinking->changes->dropped_edges, (void *)step->edge);
        g_ptr_array_add(moving, (void *)entry);
    }
    for (guint i = 0; i < moving->len; i++) {
        const char *name = mfs_edits_name(relinking->edits, moving->pdata[i]);
        const MfsTf2CheckpointStep *step =
            mfs_tf2_checkpoint_step(relinking->model, moving->pdata[i]);
        g_autofree char *scope = scope_of(name);
        uint32_t parent = 0;
        if (!find_scope(relinking, scope, &parent, error) ||
            !add_link(relinking, parent, name, id_of(relinking, step->edge->to), error))
            return false;
    }
    return true;
}

/* Puts MFS_KEY_SLOT before the last `depth` components. */
static void insert_slot_mark(GString *path, size_t depth)
{
    size_t at = path->len;
    while (depth > 0)
        depth -= path->str[--at] == '/';
    g_string_insert(g_string_erase(path, (gssize)at, 1), (gssize)at, MFS_KEY_SLOT);
}

static bool change_key(Relinking *relinking, const MfsEntryEdit *edit, GError **error)
{
    const MfsTf2Value *value = edit->entry->origin;
    MfsTf2Changes *changes = relinking->changes;
    MfsTf2ObjectChange *change = mfs_tf2_change_of(changes, value->object);
    g_autofree char *scope = scope_of(edit->name);
    bool is_variable = mfs_tf2_value_is_variable(value);
    if (!is_variable && !has_id(relinking, scope, value->object))
        return mfs_refuse(error, "%s cannot leave the object that it is part of; move its folder",
                          edit->entry->name);
    g_autoptr(GString) path = mfs_name_to_key(is_variable ? edit->name : scope, '/');
    size_t depth = mfs_tf2_checkpoint_slot_depth(value);
    if (depth > 0) {
        insert_slot_mark(path, depth);
        g_autofree char *attribute = mfs_tf2_checkpoint_attribute(mfs_name_leaf(edit->name));
        change->slot_name = mfs_arena_printf(changes->pool->arena, "%s", attribute);
    }
    change->path = mfs_arena_printf(changes->pool->arena, "%s", path->str);
    return true;
}

bool mfs_tf2_checkpoint_relink(const MfsModel *model, const MfsEdits *edits, MfsTf2Changes *changes,
                               GError **error)
{
    g_autoptr(GHashTable) ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree bool *bare = g_new0(bool, changes->objects->count);
    Relinking relinking = {model, edits, changes, ids, taken, bare};
    if (!move_edges(&relinking, error))
        return false;
    g_autoptr(GPtrArray) entry_edits = mfs_edits_list(edits);
    for (guint i = 0; i < entry_edits->len; i++) {
        const MfsEntryEdit *edit = entry_edits->pdata[i];
        if (edit->name && !edit->removed && edit->entry->kind == MFS_ENTRY_TENSOR &&
            !change_key(&relinking, edit, error))
            return false;
    }
    return true;
}
