#include "shards.h"

#include "weights_file.h"

#include "modelfs/base/limits.h"
#include "modelfs/base/text.h"
#include "modelfs/model/name.h"

#include <inttypes.h>
#include <string.h>

#define INDEX_SUFFIX ".weights.json"
#define SHARD_SUFFIX ".weights.h5"
#define SHARD_PATTERN "_00000" SHARD_SUFFIX

/* The index's word that `file` holds variables of `group`. */
typedef struct {
    char *group; /* with no leading '/' */
    char *file;
    bool is_missing;
} Listing;

struct MfsKerasShards {
    char *index;
    MfsJson *json;
    GArray *listings;
    GPtrArray *present;
};

bool mfs_keras_weights_is_part(MfsFolder *folder, const char *name)
{
    if (!g_regex_match_simple("_[0-9]{5}\\.weights\\.h5$", name, G_REGEX_RAW, 0))
        return false;
    int stem_size = (int)(strlen(name) - strlen(SHARD_PATTERN));
    g_autofree char *index = g_strdup_printf("%.*s" INDEX_SUFFIX, stem_size, name);
    return mfs_folder_has(folder, index);
}

static const MfsJsonValue *weight_map(const MfsKerasShards *shards)
{
    return mfs_json_get(mfs_json_root(shards->json), "weight_map");
}

static char *group_of(const MfsJsonValue *key)
{
    g_autofree char *path = mfs_json_string(key, NULL);
    return g_strdup(path + (path[0] == '/'));
}

static void clear_listing(gpointer pointer)
{
    Listing *listing = pointer;
    g_free(listing->group);
    g_free(listing->file);
}

static bool add_listing(MfsKerasShards *shards, const MfsJsonValue *key, const MfsJsonValue *file,
                        GError **error)
{
    g_autofree char *group = group_of(key);
    g_autofree char *path = mfs_json_string(file, NULL);
    if (!path)
        return mfs_damaged(error, "\"weight_map\" gives no file name for %s", group);
    if (shards->listings->len == MFS_MAX_TENSORS)
        return mfs_fail(error, MFS_ERROR_LIMIT, "it lists more tensors than the limit of %d",
                        MFS_MAX_TENSORS);
    /* A path counts by its base name, so the index cannot lead out of the folder. */
    Listing listing = {g_steal_pointer(&group), mfs_text_base_name(path)};
    g_array_append_val(shards->listings, listing);
    return true;
}

static bool read_listings(MfsKerasShards *shards, GError **error)
{
    if (!mfs_json_is(weight_map(shards), MFS_JSON_OBJECT))
        return mfs_damaged(error, "it has no \"weight_map\"");
    MFS_JSON_FOREACH (key, weight_map(shards)) {
        const MfsJsonValue *files = mfs_json_value_of(key);
        if (!mfs_json_is(files, MFS_JSON_ARRAY) && !add_listing(shards, key, files, error))
            return false;
        MFS_JSON_FOREACH (file, files)
            if (!add_listing(shards, key, file, error))
                return false;
    }
    return true;
}

/* `seen` remembers each answer. */
static bool look_for(MfsKerasShards *shards, MfsFolder *folder, const char *name, GHashTable *seen)
{
    gpointer is_present;
    if (g_hash_table_lookup_extended(seen, name, NULL, &is_present))
        return is_present != NULL;
    is_present = GINT_TO_POINTER(mfs_folder_has(folder, name));
    g_hash_table_insert(seen, (gpointer)name, is_present);
    if (is_present)
        g_ptr_array_add(shards->present, g_strdup(name));
    return is_present != NULL;
}

static void find_files(MfsKerasShards *shards, MfsFolder *folder)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < shards->listings->len; i++) {
        Listing *listing = &g_array_index(shards->listings, Listing, i);
        listing->is_missing = !look_for(shards, folder, listing->file, seen);
    }
    /* Keras opens the first shard even if none of its variables are left. */
    if (g_str_has_suffix(shards->index, INDEX_SUFFIX)) {
        int stem_size = (int)(strlen(shards->index) - strlen(INDEX_SUFFIX));
        g_autofree char *first = g_strdup_printf("%.*s" SHARD_PATTERN, stem_size, shards->index);
        look_for(shards, folder, first, seen);
    }
    g_ptr_array_sort(shards->present, mfs_text_compare);
}

MfsKerasShards *mfs_keras_shards_open(MfsFolder *folder, const char *index, GError **error)
{
    MfsFile *file = mfs_folder_open(folder, index, error);
    if (!file)
        return NULL;
    MfsData data = mfs_data_of_file(file);
    g_autoptr(GBytes) text = mfs_data_load(&data, MFS_MAX_JSON_BYTES, error);

    MfsKerasShards *shards = g_new0(MfsKerasShards, 1);
    shards->index = g_strdup(index);
    shards->listings = g_array_new(false, false, sizeof(Listing));
    g_array_set_clear_func(shards->listings, clear_listing);
    shards->present = g_ptr_array_new_with_free_func(g_free);
    shards->json = text ? mfs_json_parse(text, error) : NULL;
    if (!shards->json || !read_listings(shards, error)) {
        mfs_keras_shards_free(shards);
        g_prefix_error(error, "%s: ", index);
        return NULL;
    }
    find_files(shards, folder);
    return shards;
}

void mfs_keras_shards_free(MfsKerasShards *shards)
{
    g_free(shards->index);
    g_clear_pointer(&shards->json, mfs_json_free);
    g_array_unref(shards->listings);
    g_ptr_array_unref(shards->present);
    g_free(shards);
}

const GPtrArray *mfs_keras_shards_present(const MfsKerasShards *shards)
{
    return shards->present;
}

static MfsKerasObject *owner_of(MfsKerasObjects *objects, const Listing *listing, GError **error)
{
    g_autofree char *path = g_strconcat("/", listing->group, NULL);
    if (g_str_has_suffix(path, "/vars"))
        *strrchr(path, '/') = '\0';
    return mfs_keras_objects_reach(objects, objects->root, path, error);
}

bool mfs_keras_shards_mark_missing(const MfsKerasShards *shards, MfsKerasObjects *objects,
                                   GError **error)
{
    for (guint i = 0; i < shards->listings->len; i++) {
        const Listing *listing = &g_array_index(shards->listings, Listing, i);
        if (!listing->is_missing)
            continue;
        MfsKerasObject *object = owner_of(objects, listing, error);
        if (!object)
            return false;
        object->is_incomplete = true;
    }
    return true;
}

bool mfs_keras_shards_report_missing(const MfsKerasShards *shards, MfsKerasObjects *objects)
{
    bool found = false;
    for (guint i = 0; i < shards->listings->len; i++) {
        const Listing *listing = &g_array_index(shards->listings, Listing, i);
        if (!listing->is_missing)
            continue;
        const MfsEntry *folder = owner_of(objects, listing, NULL)->folder;
        g_autoptr(GString) name = g_string_new(folder ? folder->name : NULL);
        if (!folder)
            mfs_name_append_key(name, listing->group, strlen(listing->group), '/');
        mfs_catalogue_add_finding(objects->catalogue, MFS_FINDING_MISSING, name->str,
                                  "it has tensors in the shard %s, which is not there, so Keras "
                                  "cannot load the weights; fetch that file again",
                                  listing->file);
        found = true;
    }
    return found;
}

static char *pair(const char *file, const char *group)
{
    return g_strconcat(file, "/", group, NULL);
}

/* Reports the variables that are not `listed`, and gives the pairs of file and group there are. */
static GHashTable *verify_variables(const MfsKerasNative *native, GHashTable *listed,
                                    MfsDamageVisitor visit, void *context)
{
    GHashTable *stored = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < native->objects->link_count; i++) {
        const MfsKerasLink *link = &native->objects->links[i];
        if (link->position != MFS_KERAS_AT_VARIABLE || !mfs_keras_link_is_tensor(link))
            continue;
        const char *file = native->store_names->pdata[link->store];
        char *found = pair(file, link->node->parent->path);
        if (!g_hash_table_contains(listed, found)) {
            g_autofree char *problem = g_strdup_printf(
                "%s does not list it in %s, so Keras misses it", native->shards->index, file);
            visit(context, link->entry, problem);
        }
        g_hash_table_add(stored, found);
    }
    return stored;
}

void mfs_keras_shards_verify(const MfsKerasNative *native, MfsDamageVisitor visit, void *context)
{
    const GArray *listings = native->shards->listings;
    g_autoptr(GHashTable) listed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < listings->len; i++) {
        const Listing *listing = &g_array_index(listings, Listing, i);
        g_hash_table_add(listed, pair(listing->file, listing->group));
    }
    g_autoptr(GHashTable) stored = verify_variables(native, listed, visit, context);
    for (guint i = 0; i < listings->len; i++) {
        const Listing *listing = &g_array_index(listings, Listing, i);
        g_autofree char *wanted = pair(listing->file, listing->group);
        if (listing->is_missing || g_hash_table_contains(stored, wanted))
            continue;
        g_autofree char *problem =
            g_strdup_printf("%s lists %s in %s, which holds none of it", native->shards->index,
                            listing->group, listing->file);
        visit(context, NULL, problem);
    }
}

/* Indented as Keras indents it. The values keep their own text. */
static char *print_weight_map(const MfsKerasShards *shards, GHashTable *groups)
{
    GString *out = g_string_new("{");
    MFS_JSON_FOREACH (key, weight_map(shards)) {
        g_autofree char *group = group_of(key);
        const char *path =
            g_hash_table_contains(groups, group) ? g_hash_table_lookup(groups, group) : group;
        if (!path)
            continue;
        g_autofree char *rooted = g_strconcat("/", path, NULL);
        size_t size;
        const char *files = mfs_json_span(mfs_json_value_of(key), &size);
        g_string_append(out, out->len > 1 ? ",\n        " : "\n        ");
        mfs_json_append_string(out, rooted, strlen(rooted));
        g_string_append(out, ": ");
        g_string_append_len(out, files, (gssize)size);
    }
    g_string_append(out, "\n    }");
    return g_string_free(out, false);
}

/* Keras writes the total as a float, with a fraction if there are booleans. */
static void splice_total(MfsJsonSplice *splice, const MfsJsonValue *total, uint64_t removed_bytes)
{
    g_autofree char *old = mfs_json_text(total);
    char *fraction;
    uint64_t whole = g_ascii_strtoull(old, &fraction, 10);
    g_autofree char *text =
        g_strdup_printf("%" PRIu64 "%s", whole - MIN(whole, removed_bytes), fraction);
    if (fraction > old)
        mfs_json_splice_raw(splice, total, text);
}

bool mfs_keras_shards_stage(const MfsKerasShards *shards, GHashTable *groups,
                            uint64_t removed_bytes, MfsCommit *commit, GError **error)
{
    g_autoptr(MfsJsonSplice) splice = mfs_json_splice_new(shards->json);
    g_autofree char *map = print_weight_map(shards, groups);
    mfs_json_splice_raw(splice, weight_map(shards), map);
    const MfsJsonValue *total =
        mfs_json_get(mfs_json_get(mfs_json_root(shards->json), "metadata"), "total_size");
    if (mfs_json_is(total, MFS_JSON_NUMBER))
        splice_total(splice, total, removed_bytes);
    g_autoptr(GBytes) text = mfs_json_splice_apply(splice);
    return mfs_commit_write(commit, shards->index, g_bytes_get_data(text, NULL),
                            g_bytes_get_size(text), error);
}
