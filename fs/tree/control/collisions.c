#include "collisions.h"

#include "modelfs/base/escape.h"
#include "modelfs/model/name.h"
#include "modelfs/tree/batch.h"
#include "modelfs/tree/summary.h"

#include <string.h>

enum { MAX_MOVES_IN_REMEDY = 4 };

typedef struct {
    MfsSession *session;
    GArray *found;
    GHashTable *folder_of;   /* MfsEntry -> MfsNode */
    GHashTable *layer_names; /* the components of all folders, and those promised to some */
} Search;

static void clear_collision(void *pointer)
{
    MfsCollision *collision = pointer;
    g_ptr_array_unref(collision->nodes);
    g_ptr_array_unref(collision->components);
}

/* NAME_N, for the next N after `*number` that the format has not reserved. */
static char *unreserved_name(const MfsSession *session, const char *name, unsigned *number)
{
    for (;;) {
        g_autofree char *numbered = g_strdup_printf("%s_%u", name, ++*number);
        if (!g_hash_table_contains(session->model->catalogue->reserved_names, numbered))
            return g_steal_pointer(&numbered);
    }
}

/* A layer needs a name that is free in the whole model, since nested ones clash across folders. */
static char *free_component(Search *search, const MfsNode *node, unsigned *number)
{
    const MfsTree *tree = &search->session->tree;
    g_autofree char *old_name = mfs_node_name(node);
    for (;;) {
        g_autofree char *name = unreserved_name(search->session, old_name, number);
        g_autofree char *component = g_strdup(mfs_name_leaf(name));
        if (mfs_tree_namesake(tree, node->parent, component, true) ||
            mfs_tree_namesake(tree, node->parent, component, false))
            continue;
        if (node->kind != MFS_NODE_FOLDER ||
            g_hash_table_add(search->layer_names, g_strdup(component)))
            return g_steal_pointer(&component);
    }
}

/* Takes over `nodes`. */
static void add_collision(Search *search, const char *kind, const char *harm, GPtrArray *nodes)
{
    MfsCollision collision = {kind, harm, nodes, g_ptr_array_new_with_free_func(g_free)};
    if (nodes->len < 2) {
        clear_collision(&collision);
        return;
    }
    unsigned number = 1;
    const MfsEntry *first = ((const MfsNode *)nodes->pdata[0])->entry;
    bool is_curable = harm && !(first && first->is_inseparable);
    for (guint i = 1; is_curable && i < nodes->len; i++) {
        const MfsNode *node = nodes->pdata[i];
        MfsMarks marks;
        g_free(mfs_filename_stem(node->filename, &marks));
        number = MAX(number + 1, marks.duplicate) - 1;
        g_ptr_array_add(collision.components, free_component(search, node, &number));
    }
    g_array_append_val(search->found, collision);
}

static void add_duplicates(Search *search, MfsNode *first)
{
    GPtrArray *nodes = g_ptr_array_new();
    const char *harm = NULL;
    MfsNode *node = first;
    do {
        if (!node->hidden)
            g_ptr_array_add(nodes, node);
        if (!node->hidden && !harm && node->entry)
            harm = node->entry->duplicate_harm;
    } while ((node = node->next_namesake) != first);
    add_collision(search, "duplicate", harm, nodes);
}

/* A held rename may have cured the finding already, in whole or in part. */
static void add_layers(Search *search, const MfsFinding *finding)
{
    GPtrArray *nodes = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < finding->entries->len; i++) {
        const MfsEntry *entry = finding->entries->pdata[i];
        MfsNode *node = g_hash_table_lookup(search->folder_of, entry);
        if (node && g_str_equal(node->component, mfs_name_leaf(entry->name)) &&
            g_hash_table_add(seen, node))
            g_ptr_array_add(nodes, node);
    }
    add_collision(search, "layer", finding->problem, nodes);
}

GArray *mfs_collisions_find(MfsSession *session)
{
    g_autoptr(GHashTable) folder_of = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) layer_names =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Search search = {session, g_array_new(FALSE, FALSE, sizeof(MfsCollision)), folder_of,
                     layer_names};
    g_array_set_clear_func(search.found, clear_collision);

    MfsNode *root = session->tree.root;
    for (MfsNode *node = root; (node = mfs_node_walk(root, node));) {
        if (node->kind != MFS_NODE_FOLDER)
            continue;
        g_hash_table_add(layer_names, g_strdup(node->component));
        if (node->entry && !node->hidden)
            g_hash_table_insert(folder_of, (void *)node->entry, node);
    }
    for (MfsNode *node = root; (node = mfs_node_walk(root, node));)
        if (node->next_namesake != node &&
            node == mfs_tree_namesake(&session->tree, node->parent, node->component,
                                      mfs_node_is_folder(node)))
            add_duplicates(&search, node);
    const GPtrArray *findings = session->model->catalogue->findings;
    for (guint i = 0; i < findings->len; i++)
        if (((const MfsFinding *)findings->pdata[i])->kind == MFS_FINDING_LAYER)
            add_layers(&search, findings->pdata[i]);
    return search.found;
}

/* The path of the folder at `index` in the layout that shows it. */
static char *unshown_path(const MfsFinding *finding, guint index)
{
    const char *leaf = mfs_name_leaf(finding->name);
    g_autofree char *filename = mfs_filename_of(leaf, (MfsMarks){.duplicate = index + 1});
    return g_strdup_printf("%.*s%s", (int)(leaf - finding->name), finding->name, filename);
}

void mfs_collisions_cure_unshown(MfsSession *session, GArray *changes)
{
    const GPtrArray *findings = session->model->catalogue->findings;
    for (guint i = 0; i < findings->len; i++) {
        const MfsFinding *finding = findings->pdata[i];
        unsigned number = 1;
        for (guint k = 1; finding->kind == MFS_FINDING_UNSHOWN && k < finding->entries->len; k++) {
            g_autofree char *name = unreserved_name(session, finding->name, &number);
            g_autofree char *path = unshown_path(finding, k);
            g_autofree char *new_path = mfs_filename_path_of(name);
            mfs_session_set_edit(session, (MfsEntryEdit){finding->entries->pdata[k], name});
            MfsChange change = {g_strconcat(path, "/", NULL), g_strconcat(new_path, "/", NULL)};
            g_array_append_val(changes, change);
        }
    }
}

static void append_printable(GString *out, const char *text)
{
    mfs_escape_append(out, text, strlen(text), "");
}

static void append_word(GString *out, const char *folder, const char *path)
{
    g_autofree char *whole = folder ? g_build_filename(folder, path, NULL) : g_strdup(path);
    g_autofree char *word = mfs_shell_word(whole);
    g_string_append_c(out, ' ');
    append_printable(out, word);
}

static void append_move(GString *out, const MfsSession *session, const MfsNode *node,
                        const char *component)
{
    g_autofree char *path = mfs_node_path(node);
    g_autofree char *filename = mfs_filename_of(component, (MfsMarks){0});
    g_autofree char *new_path = mfs_node_path_below(node->parent, filename);
    g_string_append(out, session->mount_point ? "mv" : "modelfs mv");
    if (!session->mount_point && (*path == '-' || *session->path == '-'))
        g_string_append(out, " --");
    if (!session->mount_point)
        append_word(out, NULL, session->path);
    append_word(out, session->mounted_root, path);
    append_word(out, session->mounted_root, new_path);
}

static void append_general_remedy(GString *out, const MfsSession *session)
{
    g_string_append(out, "; cure it with: modelfs rename");
    append_word(out, NULL, session->path);
    g_string_append(out, " --duplicates");
}

static void append_remedy(GString *out, const MfsSession *session, const MfsCollision *collision)
{
    if (collision->components->len > MAX_MOVES_IN_REMEDY) {
        append_general_remedy(out, session);
        return;
    }
    g_string_append(out, "; cure it with: ");
    /* The last goes first: each `modelfs mv` works the marks out afresh. */
    for (guint i = collision->components->len; i > 0; i--) {
        append_move(out, session, collision->nodes->pdata[i], collision->components->pdata[i - 1]);
        g_string_append(out, i > 1 ? " && " : "");
    }
}

static char *prefixed_word(const char *prefix, const char *path)
{
    g_autofree char *whole = g_strconcat(prefix, path, NULL);
    return mfs_shell_word(whole);
}

static void append_collision(GString *out, const MfsSession *session, const MfsCollision *collision,
                             const char *prefix)
{
    g_string_append(out, collision->kind);
    for (guint i = 0; i < collision->nodes->len; i++) {
        g_autofree char *path = mfs_node_path(collision->nodes->pdata[i]);
        g_autofree char *word = prefixed_word(prefix, path);
        g_string_append_printf(out, "%c%s", i > 0 ? ' ' : '\t', word);
    }
    g_string_append_c(out, '\t');
    append_printable(out, collision->harm ? collision->harm
                                          : "harmless: no loader or saver goes by this name");
    if (collision->components->len > 0)
        append_remedy(out, session, collision);
    g_string_append_c(out, '\n');
}

static void append_unshown(GString *out, const MfsSession *session, const MfsFinding *finding,
                           const char *prefix)
{
    g_string_append(out, "duplicate");
    for (guint i = 0; i < finding->entries->len; i++) {
        g_autofree char *path = unshown_path(finding, i);
        g_autofree char *word = prefixed_word(prefix, path);
        g_string_append_printf(out, "%c%s", i > 0 ? ' ' : '\t', word);
    }
    g_string_append_printf(out, "\t%s", finding->problem);
    append_general_remedy(out, session);
    g_string_append_c(out, '\n');
}

void mfs_collisions_write(MfsSession *session, GString *out, bool with_harmless, const char *prefix)
{
    g_autoptr(GArray) collisions = mfs_collisions_find(session);
    for (guint i = 0; i < collisions->len; i++)
        if (with_harmless || g_array_index(collisions, MfsCollision, i).harm)
            append_collision(out, session, &g_array_index(collisions, MfsCollision, i), prefix);

    const GPtrArray *findings = session->model->catalogue->findings;
    for (guint i = 0; i < findings->len; i++) {
        const MfsFinding *finding = findings->pdata[i];
        if (finding->kind == MFS_FINDING_UNSHOWN)
            append_unshown(out, session, finding, prefix);
        if (finding->kind != MFS_FINDING_MISSING)
            continue;
        g_autofree char *path = mfs_filename_path_of(finding->name ? finding->name : "");
        g_autofree char *word = prefixed_word(prefix, path);
        g_string_append_printf(out, "missing\t%s\t", word);
        append_printable(out, finding->problem);
        g_string_append_c(out, '\n');
    }
}

GString *mfs_summary_harm(MfsSession *session, const char *prefix)
{
    GString *out = g_string_new(NULL);
    mfs_collisions_write(session, out, false, prefix);
    return out;
}

MfsSummary mfs_summary_counts(MfsSession *session)
{
    MfsSummary summary = {0};
    const MfsNode *root = session->tree.root;
    for (const MfsNode *node = root; (node = mfs_node_walk(root, node));) {
        if (!mfs_node_is_shown_tensor(node))
            continue;
        uint64_t size = node->entry->tensor.data.size; /* strings would have to be read */
        summary.tensors++;
        summary.bytes += size == MFS_SIZE_UNKNOWN || node->entry->same_as ? 0 : size;
    }
    g_autoptr(GArray) collisions = mfs_collisions_find(session);
    for (guint i = 0; i < collisions->len; i++)
        summary.collisions += g_array_index(collisions, MfsCollision, i).harm != NULL;
    const MfsCatalogue *catalogue = session->model->catalogue;
    summary.collisions += mfs_catalogue_count_findings(catalogue, MFS_FINDING_UNSHOWN);
    summary.missing = mfs_catalogue_count_findings(catalogue, MFS_FINDING_MISSING);
    return summary;
}
