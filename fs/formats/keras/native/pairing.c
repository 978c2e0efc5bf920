#include "pairing.h"

#include "../record.h"

#include "modelfs/base/text.h"

#include <string.h>

/* What is known of the members of one class. */
typedef struct {
    guint count; /* in the path of the next member */
    bool holds_tensors;
    bool counts_differ;
    bool lacks_namesake; /* some record has a member at its position, but none of its name */
} Class;

/* The two ways to find one record's member. */
typedef struct {
    Class *class; /* NULL if the record is of no layer */
    MfsKerasObject *at_position;
    MfsKerasObject *namesake;
} Candidates;

typedef struct {
    MfsKerasList of;
    bool is_keras_list; /* Keras made it from the records, so both have one order */
    GHashTable *classes;
    GHashTable *by_stored_name;
    GHashTable *counted; /* the members that are at some record's position */
} Pairing;

static void clear_pairing(Pairing *pairing)
{
    g_hash_table_unref(pairing->classes);
    g_hash_table_unref(pairing->by_stored_name);
    g_hash_table_unref(pairing->counted);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pairing, clear_pairing)

bool mfs_keras_record_is_repeat(GHashTable *first_records, const MfsJsonValue *record)
{
    g_autofree char *id = mfs_keras_record_shared_id(record);
    const MfsJsonValue *first = id ? g_hash_table_lookup(first_records, id) : record;
    if (!first)
        g_hash_table_insert(first_records, g_steal_pointer(&id), (gpointer)record);
    return first && first != record;
}

char *mfs_keras_record_path_class(const MfsJsonValue *record, bool is_keras3)
{
    g_autofree char *python_class = mfs_json_string(mfs_json_get(record, "class_name"), NULL);
    return mfs_keras_path_class(python_class ? python_class : "", is_keras3);
}

char *mfs_keras_without_count(const char *text)
{
    return g_strndup(text, mfs_text_size_without_number(text, strlen(text)));
}

/* The class that a member's path shows, or NULL if no record has that class. */
static Class *class_of_member(const Pairing *pairing, const MfsKerasObject *member)
{
    g_autofree char *stem = mfs_keras_without_count(member->attribute);
    Class *class = g_hash_table_lookup(pairing->classes, member->attribute);
    return class ? class : g_hash_table_lookup(pairing->classes, stem);
}

static Class *class_named(Pairing *pairing, const char *name)
{
    if (!g_hash_table_contains(pairing->classes, name))
        g_hash_table_insert(pairing->classes, g_strdup(name), g_new0(Class, 1));
    return g_hash_table_lookup(pairing->classes, name);
}

static MfsKerasObject *member_at(const Pairing *pairing, const char *class_name, guint count)
{
    g_autofree char *attribute =
        count ? g_strdup_printf("%s_%u", class_name, count) : g_strdup(class_name);
    return mfs_keras_objects_child(pairing->of.objects, pairing->of.list, attribute);
}

/* Counts the record as Keras counts a member, and finds what is stored at that position. */
static Candidates count_record(Pairing *pairing, const MfsJsonValue *record)
{
    /* The config also lists Keras 3's operations, which are no layers. */
    if (mfs_keras_record_module_begins(record, "keras.src.ops."))
        return (Candidates){0};
    const MfsKerasObject *list = pairing->of.list;
    bool is_keras3 = pairing->of.objects->is_keras3;
    /* Keras 2.12 and 2.13 walk a dict that has each layer with weights twice. */
    bool counts_twice = list && list->attribute[0] == '_' && mfs_keras_object_is_layer_list(list);
    /* A layer is stored where it is first met. Keras 2.14 to 2.19 do not count it again. */
    bool counts_repeats = is_keras3 || counts_twice;
    bool is_repeat = mfs_keras_record_is_repeat(pairing->of.first_records, record);
    if (is_repeat && !counts_repeats)
        return (Candidates){0};

    g_autofree char *class_name = mfs_keras_record_path_class(record, is_keras3);
    Class *class = class_named(pairing, class_name);
    MfsKerasObject *member = member_at(pairing, class_name, class->count++);
    if (counts_twice &&
        (member ? member->holds_tensors : !member_at(pairing, class_name, class->count)))
        class->count++;
    if (member)
        g_hash_table_add(pairing->counted, member);
    else if (!is_repeat && !(counts_repeats && pairing->is_keras_list))
        class->counts_differ = true;
    return (Candidates){class, member};
}

static void survey_member(Pairing *pairing, MfsKerasObject *member)
{
    Class *class = class_of_member(pairing, member);
    if (!class)
        return;
    if (member->stored_name)
        g_hash_table_insert(pairing->by_stored_name, (gpointer)member->stored_name, member);
    if (member->parent == pairing->of.list) {
        class->holds_tensors |= member->holds_tensors;
        class->counts_differ |= !g_hash_table_contains(pairing->counted, member);
    } else if (!pairing->is_keras_list) {
        /* The records may be those of this other list, and `layers` hold the model's others. */
        class->counts_differ = true;
    }
}

static void survey_list(Pairing *pairing, const MfsKerasObject *list)
{
    for (GList *item = list->children.head; item; item = item->next)
        survey_member(pairing, item->data);
}

/* A layer that a model also keeps in an attribute or another list may be stored there. */
static void survey_owner(Pairing *pairing)
{
    for (GList *item = pairing->of.owner->children.head; item; item = item->next) {
        MfsKerasObject *child = item->data;
        if (child->stored_name && !g_str_has_suffix(child->attribute, "optimizer"))
            g_hash_table_insert(pairing->by_stored_name, (gpointer)child->stored_name, child);
        if (!child->vars)
            survey_list(pairing, child);
    }
}

static void find_namesake(const Pairing *pairing, const MfsJsonValue *record, Candidates *found)
{
    g_autofree char *name = mfs_json_string(mfs_keras_record_name(record), NULL);
    if (!found->class)
        return;
    if (name && found->at_position && g_strcmp0(found->at_position->stored_name, name) == 0)
        found->namesake = found->at_position;
    else if (name)
        found->namesake = g_hash_table_lookup(pairing->by_stored_name, name);
    if (found->namesake && mfs_keras_object_is_listed(found->namesake) &&
        class_of_member(pairing, found->namesake) != found->class)
        found->namesake = NULL;
    found->class->lacks_namesake |= found->at_position && !found->namesake;
}

/*
 * Stored names win. Only if they fail, as when there are none or the config was edited by hand,
 * do the positions count, and then for the whole class, since Keras loads by position.
 */
static MfsKerasObject *choose(const Pairing *pairing, Candidates found)
{
    const Class *class = found.class;
    if (!class)
        return NULL;
    bool is_certain =
        !(class->counts_differ && class->holds_tensors) &&
        (pairing->is_keras_list || !found.at_position || !found.at_position->stored_name);
    if (!pairing->of.objects->pairs_by_position && !(is_certain && class->lacks_namesake))
        return found.namesake;
    if (found.at_position)
        return found.at_position;
    return g_hash_table_contains(pairing->counted, found.namesake) ? NULL : found.namesake;
}

/* A subclass of Sequential is known by the input that its config lists first. */
static bool is_keras_list(const MfsKerasObject *owner)
{
    const MfsKerasLayer *model = owner->layer;
    if (owner->class_name || !model || !model->layers)
        return owner->class_name != NULL;
    const MfsKerasLayer *first = model->layers->pdata[0];
    return mfs_keras_layer_is_functional(model) || g_str_equal(model->class_name, "Sequential") ||
           first->is_input;
}

GPtrArray *mfs_keras_pair_list(MfsKerasList list, const GPtrArray *records)
{
    g_auto(Pairing) pairing = {
        .of = list,
        .is_keras_list = is_keras_list(list.owner),
        .classes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .by_stored_name = g_hash_table_new(g_str_hash, g_str_equal),
        .counted = g_hash_table_new(NULL, NULL),
    };
    g_autofree Candidates *found = g_new0(Candidates, records->len + 1);
    for (guint i = 0; i < records->len; i++)
        found[i] = count_record(&pairing, records->pdata[i]);
    if (!list.list || mfs_keras_object_is_layer_list(list.list))
        survey_owner(&pairing);
    else
        survey_list(&pairing, list.list);
    for (guint i = 0; i < records->len; i++)
        find_namesake(&pairing, records->pdata[i], &found[i]);
    GPtrArray *members = g_ptr_array_sized_new(records->len);
    for (guint i = 0; i < records->len; i++)
        g_ptr_array_add(members, choose(&pairing, found[i]));
    return members;
}
