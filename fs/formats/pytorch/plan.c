/*
 * Works out which dict keys must change. The edits say only what each tensor is to be called, and
 * a tensor's name is made of the keys of all the dicts above it.
 */
#include "pytorch.h"

#include "modelfs/formats/dotted_keys.h"
#include "modelfs/model/name.h"

#include <string.h>

#define USE_CONVERT "; modelfs convert can write the tensors to a new file, under any names"

typedef struct {
    const MfsModel *model;
    const MfsTorchFile *file;
    const GPtrArray *entries; /* of the shard */
    const MfsEdits *edits;
    MfsPickleSplice *splice;
    GArray *new_storages;
    size_t next_storage;
    MfsArena *arena;
} Plan;

/* A node, and where the edits put it. */
typedef struct {
    const MfsTorchNode *node;
    const char *name;
    const MfsEntry *survivor; /* the first of its tensors that stays; NULL if none does */
    GPtrArray *added;         /* the new entries at or below it; NULL for none */
} Target;

static const MfsEntry *first_survivor(const Plan *plan, const MfsTorchNode *node)
{
    for (guint i = node->first; i < node->end; i++)
        if (!mfs_edits_get(plan->edits, plan->entries->pdata[i]).removed)
            return plan->entries->pdata[i];
    return NULL;
}

/* A tensor of `node` that stays, but is not to be below `name`. */
static const MfsEntry *first_outside(const Plan *plan, const MfsTorchNode *node, const char *name)
{
    for (guint i = node->first; i < node->end; i++) {
        const MfsEntry *entry = plan->entries->pdata[i];
        if (!mfs_edits_get(plan->edits, entry).removed &&
            !mfs_name_below(mfs_edits_name(plan->edits, entry), name))
            return entry;
    }
    return NULL;
}

static bool refuse_rigid(const MfsTorchNode *node, const char *name, GError **error)
{
    static const char *const reasons[] = {
        [MFS_TORCH_LIST] = "a list, whose items are known by position" USE_CONVERT,
        [MFS_TORCH_SHARED] = "saved under several names, which would all change" USE_CONVERT,
        [MFS_TORCH_OBJECT] = "a whole module or another object, whose code needs its tensors "
                             "under their present names" USE_CONVERT,
        [MFS_TORCH_OPTIMIZER] = "an optimizer's state, which can only be removed whole, and "
                                "from a dict (modelfs rm --optimizer)",
    };
    return mfs_refuse(error, "%s: %s is %s", name, *node->name ? node->name : "the file",
                      reasons[node->rigidity]);
}

static bool refuse_move(const char *name, const char *verb, const char *dict, GError **error)
{
    return mfs_refuse(error,
                      "%s would %s %s, and tensors cannot move between a checkpoint's dicts; "
                      "modelfs convert --from PATH can write one of them as a file of its own",
                      name, verb, dict);
}

/* Nothing within may change, though an optimizer may be on its way out, tensor by tensor. */
static bool check_untouched(const Plan *plan, const Target *target, GError **error)
{
    const MfsTorchNode *node = target->node;
    if (target->added)
        return refuse_rigid(node, mfs_edits_name(plan->edits, target->added->pdata[0]), error);
    bool may_lose = node->rigidity == MFS_TORCH_OPTIMIZER && target->survivor;
    for (guint i = node->first; i < node->end; i++) {
        const MfsEntry *entry = plan->entries->pdata[i];
        const char *rest = mfs_name_below(mfs_edits_name(plan->edits, entry), target->name);
        bool stays = g_strcmp0(rest, mfs_name_below(entry->name, node->name)) == 0;
        if (mfs_edits_get(plan->edits, entry).removed ? !may_lose : !stays)
            return refuse_rigid(node, entry->name, error);
    }
    return true;
}

static const char *join(Plan *plan, const char *folder, const char *name, size_t size)
{
    return mfs_arena_printf(plan->arena, "%s%s%.*s", folder, *folder ? "/" : "", (int)size, name);
}

/* The size of `name` without the last components `tail`; 0 if it does not end in them. */
static size_t size_without(const char *name, const char *tail)
{
    size_t size = strlen(name) - MIN(strlen(name), strlen(tail) + 1);
    return size > 0 && name[size] == '/' && g_str_equal(name + size + 1, tail) ? size : 0;
}

/*
 * The new name of a container. It keeps its key if its tensors allow that. Otherwise they must all
 * have moved alike. If a plain key gains or loses components, as "model" does in "net/module/w",
 * they are taken to belong to the keys within, unless the old key is the last of them.
 */
static const char *name_container(Plan *plan, const Target *above, const Target *target)
{
    const MfsTorchNode *node = target->node;
    const char *key = mfs_name_below(node->name, above->node->name);
    const char *kept = join(plan, above->name, key, strlen(key));
    if (!target->survivor || !first_outside(plan, node, kept))
        return kept;
    const char *moved = mfs_name_below(mfs_edits_name(plan->edits, target->survivor), above->name);
    const char *within = mfs_name_below(target->survivor->name, node->name);
    /* Stripping the key asks for the tensors to leave, even if they share a first component. */
    if (!within || g_str_equal(moved, within) || size_without(within, moved) > 0)
        return kept;
    const char *whole = join(plan, above->name, moved, size_without(moved, within));
    bool is_whole = node->rigidity != MFS_TORCH_EDITABLE || strchr(key, '/') ||
                    g_str_equal(mfs_name_leaf(whole), key);
    const char *name = is_whole && size_without(moved, within) > 0
                           ? whole
                           : join(plan, above->name, moved, strcspn(moved, "/"));
    return first_outside(plan, node, name) ? kept : name;
}

/* The innermost of `containers` (new name -> Target) that lies above `name`. */
static Target *container_above(GHashTable *containers, const char *name)
{
    g_autofree char *folder = g_hash_table_size(containers) > 0 ? g_strdup(name) : NULL;
    for (char *slash; folder && (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        Target *found = g_hash_table_lookup(containers, folder);
        if (found)
            return found;
    }
    return NULL;
}

static void free_string(void *string)
{
    g_string_free(string, true);
}

static const GString *key_of(Plan *plan, const char *name, const Target *above)
{
    GString *key =
        mfs_name_to_key(mfs_name_below(name, above->name), mfs_dotted_keys_separator(plan->model));
    return mfs_arena_own(plan->arena, key, free_string);
}

/* Gives a new tensor a storage, and returns the opcodes that make the tensor. */
static const GString *store(Plan *plan, const MfsEntry *entry, GError **error)
{
    MfsTensor tensor = entry->tensor;
    MfsTorchNewStorage storage = {NULL, tensor.dtype, *mfs_edits_values(plan->edits, entry)};
    while (!storage.key || g_hash_table_contains(plan->file->main.storages, storage.key))
        storage.key = mfs_arena_printf(plan->arena, "%zu", plan->next_storage++);
    if (plan->file->is_big_endian && mfs_torch_storage_class(tensor.dtype)) {
        MfsStrides swapped = {tensor.shape, .width = mfs_dtype_width(tensor.dtype),
                              .swap = mfs_tensor_swap_unit(tensor.dtype)};
        MfsStrided *view = mfs_strided_new(&storage.data, &swapped, error);
        if (!view)
            return NULL;
        storage.data =
            mfs_strided_data(mfs_arena_own(plan->arena, view, (GDestroyNotify)mfs_strided_free));
    }
    g_array_append_val(plan->new_storages, storage);
    GString *opcodes = mfs_arena_own(plan->arena, g_string_new(NULL), free_string);
    mfs_torch_write_tensor(opcodes, &tensor, storage.key, !plan->file->zip);
    return opcodes;
}

/* Hands a new entry to the container that it lies in, or else makes it an item of `target`. */
static bool place_added(Plan *plan, const Target *target, GHashTable *containers,
                        const MfsEntry *entry, GArray *item_edits, GError **error)
{
    const char *name = mfs_edits_name(plan->edits, entry);
    Target *inner = container_above(containers, name);
    if (inner) {
        if (!inner->added)
            inner->added =
                mfs_arena_own(plan->arena, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
        g_ptr_array_add(inner->added, (void *)entry);
        return true;
    }
    if (target->node->rigidity != MFS_TORCH_EDITABLE)
        return refuse_rigid(target->node, name, error);
    if (!mfs_torch_check_new(&entry->tensor, !plan->file->zip, error))
        return mfs_fail_within(error, "%s: ", name);
    MfsTorchItemEdit edit = {.key = key_of(plan, name, target),
                             .opcodes = store(plan, entry, error)};
    g_array_append_val(item_edits, edit);
    return edit.opcodes != NULL;
}

static bool check_new_key(const Target *above, const Target *child, GHashTable *containers,
                          GError **error)
{
    const MfsTorchNode *node = child->node;
    if (above->node->rigidity != MFS_TORCH_EDITABLE)
        return refuse_rigid(above->node, node->name, error);
    if (!mfs_pickle_is(node->item->key, MFS_PICKLE_STRING))
        return mfs_refuse(error, "%s: its key is not a string" USE_CONVERT, node->name);
    const Target *inner = container_above(containers, child->name);
    return !inner || mfs_name_below(node->name, inner->node->name) ||
           refuse_move(node->name, "enter", inner->name, error);
}

static bool plan_container(Plan *plan, const Target *target, GError **error);

static bool plan_child(Plan *plan, const Target *above, const Target *child, GHashTable *containers,
                       GArray *item_edits, GError **error)
{
    const MfsTorchNode *node = child->node;
    bool is_empty = !child->survivor && !child->added;
    MfsTorchItemEdit edit = {
        .item = node->item,
        .removed =
            is_empty && node->holds_only_tensors && above->node->rigidity == MFS_TORCH_EDITABLE,
    };
    if (!edit.removed && is_empty && node->entry)
        return refuse_rigid(above->node, node->name, error);
    if (!is_empty && !g_str_equal(mfs_name_below(child->name, above->name),
                                  mfs_name_below(node->name, above->node->name))) {
        if (!check_new_key(above, child, containers, error))
            return false;
        edit.key = key_of(plan, child->name, above);
    }
    g_array_append_val(item_edits, edit);
    return edit.removed || node->entry || plan_container(plan, child, error);
}

static GPtrArray *find_targets(Plan *plan, const Target *above, GHashTable *containers)
{
    GPtrArray *targets = g_ptr_array_new_with_free_func(g_free);
    for (const MfsTorchNode *node = above->node->children; node; node = node->next) {
        Target *target = g_new(Target, 1);
        *target = (Target){node, .survivor = first_survivor(plan, node)};
        target->name = node->entry ? mfs_edits_name(plan->edits, node->entry)
                                   : name_container(plan, above, target);
        if (!node->entry && (target->survivor || !g_hash_table_contains(containers, target->name)))
            g_hash_table_replace(containers, (void *)target->name, target);
        g_ptr_array_add(targets, target);
    }
    return targets;
}

static bool plan_container(Plan *plan, const Target *target, GError **error)
{
    const MfsTorchNode *node = target->node;
    if (node->rigidity > MFS_TORCH_LIST)
        return check_untouched(plan, target, error);
    const MfsEntry *leaver = first_outside(plan, node, target->name);
    if (leaver)
        return node->rigidity == MFS_TORCH_LIST
                   ? refuse_rigid(node, leaver->name, error)
                   : refuse_move(leaver->name, "leave", node->name, error);
    g_autoptr(GHashTable) containers = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) children = find_targets(plan, target, containers);
    g_autoptr(GArray) item_edits = g_array_new(false, false, sizeof(MfsTorchItemEdit));
    for (guint i = 0; target->added && i < target->added->len; i++)
        if (!place_added(plan, target, containers, target->added->pdata[i], item_edits, error))
            return false;
    for (guint i = 0; i < children->len; i++)
        if (!plan_child(plan, target, children->pdata[i], containers, item_edits, error))
            return false;
    return mfs_torch_edit_dict(plan->splice, node->container, item_edits, error);
}

static bool plan_root(Plan *plan, GPtrArray *added, GError **error)
{
    const MfsTorchNode *root = plan->file->root;
    if (root && !root->entry)
        return plan_container(plan, &(Target){root, "", first_survivor(plan, root), added}, error);
    bool is_renamed = root && !g_str_equal(mfs_edits_name(plan->edits, root->entry), root->name);
    return !(added || is_renamed) ||
           mfs_refuse(error, "%s holds no dict of tensors, so it has no names to edit" USE_CONVERT,
                      mfs_file_name(plan->file->file));
}

MfsPickleSplice *mfs_torch_plan(const MfsModel *model, const MfsShard *shard, const MfsEdits *edits,
                                GPtrArray *added, GArray *new_storages, MfsArena *arena,
                                GError **error)
{
    const MfsTorchFile *file = shard->state;
    g_autoptr(MfsPickleSplice) splice = mfs_pickle_splice_new(file->main.pickle);
    Plan plan = {model,
                 file,
                 shard->entries,
                 edits,
                 splice,
                 new_storages,
                 g_hash_table_size(file->main.storages),
                 arena};
    return plan_root(&plan, added->len > 0 ? added : NULL, error) ? g_steal_pointer(&splice) : NULL;
}
