/* Finds every path from a pickle's root to a tensor, and gives each its name, key and role. */
#include "pytorch.h"

#include "modelfs/formats/dotted_keys.h"
#include "modelfs/model/name.h"

#include <string.h>

enum {
    MAX_DEPTH = 1000, /* more than Python's own pickler reaches */
    MAX_REPEATED_STEPS = 500000,
    MAX_NAME_BYTES = 64 << 20,
    MAX_WRAPPERS = 8,
    MAX_OPTIMIZER_KEYS = 16,
};

/* What is known of a container that the pickle uses in several places. */
typedef enum { UNSEEN, ON_PATH, WITHOUT_TENSORS, WITH_TENSORS } Visit;

typedef struct {
    MfsModel *model;
    MfsShard *shard;
    MfsTorchTensorReader *reader;
    GHashTable *visits;
    GString *name;
    GString *key;
    size_t repeated_steps;
    size_t name_bytes;
} Walk;

/* What a value inherits from the containers above. */
typedef struct {
    int depth;
    MfsRole role;
    const MfsPickleValue *optimizer;
    bool is_in_object;
    bool is_repeated;
} Above;

/* A value's items, as the tree shows them. */
typedef struct {
    const MfsPickleValue *container;
    bool is_object;
    bool is_shared;
} Contents;

/* An object counts as its items, or else as its attributes, or else as its arguments. */
static Contents contents_of(const MfsPickleValue *value)
{
    Contents contents = {0};
    for (int i = 0; i < MAX_WRAPPERS && mfs_pickle_has_items(value); i++) {
        contents.is_shared |= value->is_shared;
        if (!value->call || value->count > 0 || mfs_pickle_is_dict(value)) {
            contents.container = value->type == MFS_PICKLE_PERSISTENT ? NULL : value;
            break;
        }
        contents.is_object = true;
        const char *callee = mfs_pickle_callee(value);
        if (g_str_has_prefix(callee, "torch.jit._pickle.")) /* tags a list or a dict with a type */
            value = mfs_pickle_argument(value, 0);
        else if (strstr(callee, "tensor._rebuild_from_type")) /* a subclass that wraps tensors */
            value = mfs_pickle_argument(value, 3);
        else
            value = value->call->state ? value->call->state : value->call->arguments;
    }
    return contents;
}

static bool is_one_optimizer(const MfsPickleValue *container)
{
    return container && container->count <= MAX_OPTIMIZER_KEYS &&
           mfs_pickle_get(container, "state") && mfs_pickle_get(container, "param_groups");
}

/* Lightning keeps its optimizers in a list, which counts as one. */
static bool is_optimizer(const MfsPickleValue *container)
{
    if (mfs_pickle_is_dict(container))
        return is_one_optimizer(container);
    for (size_t i = 0; i < container->count; i++)
        if (!is_one_optimizer(contents_of(container->items[i].value).container))
            return false;
    return true;
}

/* Whether a checkpoint keeps training state under this key. A dotted key is a weight's. */
static bool is_key_of_other_state(const char *key, const MfsPickleValue *value)
{
    if (strchr(key, '.'))
        return false;
    if (strstr(key, "rng_state") || strstr(key, "random_state"))
        return true;
    static const char *const keys[] = {"rng", "callbacks", "hyper_parameters", "loops", NULL};
    return (strstr(key, "scheduler") || g_strv_contains(keys, key)) && !mfs_torch_is_tensor(value);
}

static bool is_module_table(const MfsPickleValue *key)
{
    return mfs_pickle_equals(key, "_modules") || mfs_pickle_equals(key, "_parameters") ||
           mfs_pickle_equals(key, "_buffers");
}

static bool count_name_bytes(Walk *walk, size_t bytes, GError **error)
{
    walk->name_bytes += bytes;
    return walk->name_bytes <= MAX_NAME_BYTES ||
           mfs_fail(error, MFS_ERROR_LIMIT, "the names in the pickle pass the limit of %d MiB",
                    MAX_NAME_BYTES >> 20);
}

static MfsTorchNode *keep_node(Walk *walk, MfsTorchNode node)
{
    MfsTorchNode *kept = mfs_arena_alloc(walk->model->catalogue->arena, sizeof *kept);
    *kept = node;
    return kept;
}

static bool add_tensor(Walk *walk, const MfsPickleValue *value, Above above, MfsTorchNode **found,
                       GError **error)
{
    guint index = walk->shard->entries->len;
    MfsTorchNode *node = *found = keep_node(walk, (MfsTorchNode){.first = index,
                                                                 .end = index + 1,
                                                                 .holds_only_tensors = true,
                                                                 .optimizer = above.optimizer});
    MfsEntry entry = {
        .role = above.role,
        .name = walk->name->len > 0 ? walk->name->str : "tensor",
        .key = mfs_catalogue_key(walk->model->catalogue, walk->key->str, walk->key->len),
        .origin = node,
    };
    if (!mfs_torch_add_tensor(walk->reader, value, &entry, error))
        return mfs_fail_within(error, "%.200s: ", entry.name);
    node->name = node->entry->name;
    g_ptr_array_add(walk->shard->entries, (void *)node->entry);
    return true;
}

static bool walk_value(Walk *walk, const MfsPickleValue *value, Above above, MfsTorchNode **found,
                       GError **error);

static bool walk_item(Walk *walk, const Contents *contents, size_t index, Above above,
                      MfsTorchNode **found, GError **error)
{
    const MfsPickleItem *item = &contents->container->items[index];
    GString *key = walk->key;
    size_t key_size = key->len;
    size_t name_size = walk->name->len;
    size_t start = g_string_append(key, above.depth > 0 ? "." : "")->len;
    if (item->key)
        mfs_pickle_append_key(key, item->key);
    else
        g_string_append_printf(key, "%zu", index);
    if (!contents->is_object || !is_module_table(item->key) ||
        walk->model->layout == MFS_LAYOUT_STORED)
        mfs_name_append_key(walk->name, key->str + start, key->len - start,
                            mfs_dotted_keys_separator(walk->model));
    if (above.role == MFS_ROLE_WEIGHT && !above.is_in_object &&
        is_key_of_other_state(key->str + start, item->value))
        above.role = MFS_ROLE_OTHER;
    above.depth++;
    bool is_walked = count_name_bytes(walk, key->len - start, error) &&
                     walk_value(walk, item->value, above, found, error) &&
                     (!*found || count_name_bytes(walk, key->len, error));
    g_string_truncate(key, key_size);
    g_string_truncate(walk->name, name_size);
    return is_walked;
}

static bool check_limits(Walk *walk, const MfsPickleValue *container, Above above, GError **error)
{
    if (above.depth == MAX_DEPTH)
        return mfs_fail(error, MFS_ERROR_LIMIT, "the pickle nests deeper than the limit of %d",
                        MAX_DEPTH);
    walk->repeated_steps += above.is_repeated ? container->count : 0;
    return walk->repeated_steps <= MAX_REPEATED_STEPS ||
           mfs_fail(error, MFS_ERROR_LIMIT,
                    "the pickle reaches the same values by more than the limit of %d paths",
                    MAX_REPEATED_STEPS);
}

static MfsTorchRigidity rigidity_of(const Contents *contents)
{
    if (is_optimizer(contents->container))
        return MFS_TORCH_OPTIMIZER;
    if (contents->is_object || contents->is_shared)
        return contents->is_object ? MFS_TORCH_OBJECT : MFS_TORCH_SHARED;
    return mfs_pickle_is_dict(contents->container) ? MFS_TORCH_EDITABLE : MFS_TORCH_LIST;
}

static bool walk_container(Walk *walk, const Contents *contents, Above above, MfsTorchNode **found,
                           GError **error)
{
    const MfsPickleValue *container = contents->container;
    if (!check_limits(walk, container, above, error))
        return false;
    MfsTorchNode node = {.container = container,
                         .first = walk->shard->entries->len,
                         .rigidity = rigidity_of(contents)};
    if (node.rigidity == MFS_TORCH_OPTIMIZER && !above.optimizer) {
        above.role = MFS_ROLE_OPTIMIZER;
        above.optimizer = container;
    }
    above.is_in_object |= contents->is_object;
    size_t plain_items = 0;
    MfsTorchNode **last = &node.children;
    for (size_t i = 0; i < container->count; i++) {
        if (mfs_pickle_has_items(container->items[i].value) &&
            !walk_item(walk, contents, i, above, last, error))
            return false;
        if (*last) {
            (*last)->item = &container->items[i];
            plain_items += (*last)->holds_only_tensors;
            last = &(*last)->next;
        }
    }
    if (!node.children)
        return true;
    node.name = mfs_arena_strdup(walk->model->catalogue->arena, walk->name->str);
    node.end = walk->shard->entries->len;
    node.holds_only_tensors = node.rigidity == MFS_TORCH_OPTIMIZER ||
                              (!contents->is_object && plain_items == container->count);
    *found = keep_node(walk, node);
    return true;
}

/* Sets `*found` if the value leads to a tensor. */
static bool walk_value(Walk *walk, const MfsPickleValue *value, Above above, MfsTorchNode **found,
                       GError **error)
{
    if (mfs_torch_is_tensor(value))
        return add_tensor(walk, value, above, found, error);
    Contents contents = contents_of(value);
    void *container = (void *)contents.container;
    if (!container || contents.container->count == 0)
        return true;
    if (!contents.is_shared)
        return walk_container(walk, &contents, above, found, error);
    Visit visit = GPOINTER_TO_INT(g_hash_table_lookup(walk->visits, container));
    if (visit == ON_PATH || visit == WITHOUT_TENSORS)
        return true;
    above.is_repeated |= visit == WITH_TENSORS;
    g_hash_table_insert(walk->visits, container, GINT_TO_POINTER(ON_PATH));
    bool is_walked = walk_container(walk, &contents, above, found, error);
    visit = *found || visit == WITH_TENSORS ? WITH_TENSORS : WITHOUT_TENSORS;
    g_hash_table_insert(walk->visits, container, GINT_TO_POINTER(visit));
    return is_walked;
}

static bool walk_pickle(MfsModel *model, MfsShard *shard, const MfsTorchPickle *pickle,
                        const char *top, MfsTorchNode **found, GError **error)
{
    g_autoptr(MfsTorchTensorReader) reader =
        mfs_torch_tensor_reader_new(model->catalogue, shard->state, pickle);
    g_autoptr(GHashTable) visits = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) name = g_string_new(top);
    g_autoptr(GString) key = g_string_new(top);
    Walk walk = {model, shard, reader, visits, name, key};
    return walk_value(&walk, pickle->pickle->root, (Above){.depth = *top != '\0'}, found, error);
}

bool mfs_torch_walk(MfsModel *model, MfsShard *shard, GError **error)
{
    MfsTorchFile *file = shard->state;
    if (!walk_pickle(model, shard, &file->main, "", &file->root, error))
        return false;
    if (!file->constants.pickle)
        return true;
    /* A frozen or traced module has weights among the constants of its code. */
    MfsTorchNode *constants = NULL;
    if (!walk_pickle(model, shard, &file->constants, "CONSTANTS", &constants, error))
        return false;
    file->root = mfs_arena_alloc(model->catalogue->arena, sizeof *file->root);
    *file->root = (MfsTorchNode){.name = "",
                                 .end = shard->entries->len,
                                 .container = file->main.pickle->root,
                                 .rigidity = MFS_TORCH_OBJECT};
    return true;
}
