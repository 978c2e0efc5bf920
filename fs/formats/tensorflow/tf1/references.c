#include "references.h"

#include "variables.h"

#include <string.h>

typedef struct {
    MfsTf1ReferenceVisitor visit;
    void *context;
} Walk;

static bool walk_message(const Walk *walk, void *message);

static bool walk_member(const Walk *walk, const ProtobufCFieldDescriptor *field, void **member)
{
    if (field->type == PROTOBUF_C_TYPE_MESSAGE)
        return walk_message(walk, *member);
    return *member == field->default_value || walk->visit(walk->context, (char **)member);
}

static void walk_list(const Walk *walk, const ProtobufCFieldDescriptor *field, void *message)
{
    void **members = G_STRUCT_MEMBER(void **, message, field->offset);
    size_t *count = G_STRUCT_MEMBER_P(message, field->quantifier_offset);
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++)
        if (walk_member(walk, field, &members[i]))
            members[kept++] = members[i];
    *count = kept;
}

/*
 * For a message in which every string is a reference. A list loses its dead members; any other
 * dead field makes the message itself dead, and the result false.
 */
static bool walk_message(const Walk *walk, void *message)
{
    if (!message)
        return true;
    const ProtobufCMessageDescriptor *type = ((ProtobufCMessage *)message)->descriptor;
    bool lives = true;
    for (unsigned i = 0; i < type->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &type->fields[i];
        if (field->type != PROTOBUF_C_TYPE_STRING && field->type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        if (field->label == PROTOBUF_C_LABEL_REPEATED)
            walk_list(walk, field, message);
        else
            lives &= walk_member(walk, field, G_STRUCT_MEMBER_P(message, field->offset));
    }
    return lives;
}

static bool walk_signature(const Walk *walk, Tf__Signature *signature)
{
    bool lives = true;
    for (size_t i = 0; signature && i < signature->n_inputs; i++)
        lives &= walk_message(walk, signature->inputs[i]->value);
    for (size_t i = 0; signature && i < signature->n_outputs; i++)
        lives &= walk_message(walk, signature->outputs[i]->value);
    return lives;
}

void mfs_tf1_references_visit_signatures(Tf__MetaGraph *meta, MfsTf1ReferenceVisitor visit,
                                         void *context)
{
    for (size_t i = 0; i < meta->n_signatures; i++)
        walk_signature(&(Walk){visit, context}, meta->signatures[i]->value);
}

/* TensorFlow picks the type by the collection's name. Any other bytes are the user's own. */
static const ProtobufCMessageDescriptor *member_type(const Tf__CollectionEntry *collection)
{
    static const struct {
        const char *name;
        const ProtobufCMessageDescriptor *type;
    } types[] = {
        {"variables", &tf__variable__descriptor},
        {"trainable_variables", &tf__variable__descriptor},
        {"local_variables", &tf__variable__descriptor},
        {"model_variables", &tf__variable__descriptor},
        {"moving_average_variables", &tf__variable__descriptor},
        {"metric_variables", &tf__variable__descriptor},
        {"global_step", &tf__variable__descriptor},
        {"savers", &tf__saver__descriptor},
        {"queue_runners", &tf__queue_runner__descriptor},
        {"cond_context", &tf__cond_context__descriptor},
        {"while_context", &tf__while_context__descriptor},
    };
    if (!collection->value || !collection->value->bytes_list)
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        if (strcmp(types[i].name, collection->key) == 0)
            return types[i].type;
    return NULL;
}

bool mfs_tf1_collection_holds_variables(const Tf__CollectionEntry *collection)
{
    return member_type(collection) == &tf__variable__descriptor;
}

static bool follow(void *body, char **reference)
{
    return mfs_tf_body_follow(body, reference);
}

/* A variable that stays must keep its initializer. A slice records the whole tensor's key. */
static bool update_variable(MfsTfBody *body, Tf__Variable *def, bool *lives, GError **error)
{
    const MfsTfNode *node = mfs_tf_body_find(body, def->variable_name);
    const char *new_key = node && node->owner ? node->owner->new_key : NULL;
    if (new_key && def->slice_info)
        def->slice_info->full_name = mfs_pool_bytes(body->pool, new_key, strlen(new_key));
    *lives = walk_message(&(Walk){follow, body}, def);
    return *lives || !node || node->dead ||
           mfs_tf_refuse_needed(error, "variable", node->def->name);
}

/* Leaves the data NULL if the member is dead. */
static bool update_member(MfsTfBody *body, const ProtobufCMessageDescriptor *type,
                          ProtobufCBinaryData *member, GError **error)
{
    void *message = mfs_proto_unpack(body->pool, type, member->data, member->len, error);
    bool lives = false;
    if (!message)
        return false;
    if (type != &tf__variable__descriptor)
        lives = walk_message(&(Walk){follow, body}, message);
    else if (!update_variable(body, message, &lives, error))
        return false;
    *member = (ProtobufCBinaryData){0};
    return !lives || mfs_proto_pack(body->pool, message, member, error);
}

static bool update_bytes(MfsTfBody *body, const ProtobufCMessageDescriptor *type,
                         Tf__Collection__Bytes *list, GError **error)
{
    size_t kept = 0;
    for (size_t i = 0; i < list->n_values; i++) {
        if (!update_member(body, type, &list->values[i], error))
            return false;
        if (list->values[i].data)
            list->values[kept++] = list->values[i];
    }
    list->n_values = kept;
    return true;
}

static bool update_any(MfsTfBody *body, const char *collection, Tf__Any *any, GError **error)
{
    if (g_str_has_suffix(any->type_url, "tensorflow.GraphDef") ||
        g_str_has_suffix(any->type_url, "tensorflow.serving.Signatures"))
        return mfs_refuse(error,
                          "the collection '%s' is a session bundle's, which modelfs cannot "
                          "rewrite; export the model as a SavedModel",
                          collection);
    if (!g_str_has_suffix(any->type_url, "tensorflow.AssetFileDef"))
        return true;
    return update_member(body, &tf__asset_file__descriptor, &any->value, error) &&
           (any->value.data || mfs_tf_refuse_needed(error, "collection", collection));
}

static bool update_nodes(MfsTfBody *body, const char *collection, Tf__Collection__Nodes *list,
                         GError **error)
{
    static const char *const run_by_loader[] = {"saved_model_main_op", "legacy_init_op", NULL};
    size_t count = list->n_values;
    walk_message(&(Walk){follow, body}, list);
    return list->n_values == count || !g_strv_contains(run_by_loader, collection) ||
           mfs_tf_refuse_needed(error, "collection", collection);
}

static bool update_collection(MfsTfBody *body, const Tf__CollectionEntry *entry, GError **error)
{
    const Tf__Collection *collection = entry->value;
    const ProtobufCMessageDescriptor *type = member_type(entry);
    if (!collection)
        return true;
    if (type)
        return update_bytes(body, type, collection->bytes_list, error);
    if (collection->node_list)
        return update_nodes(body, entry->key, collection->node_list, error);
    for (size_t i = 0; collection->any_list && i < collection->any_list->n_values; i++)
        if (!update_any(body, entry->key, collection->any_list->values[i], error))
            return false;
    return true;
}

bool mfs_tf1_references_update(Tf__MetaGraph *meta, MfsTfBody *body, GError **error)
{
    const Walk walk = {follow, body};
    if (!walk_message(&walk, meta->saver))
        return mfs_tf_refuse_needed(error, "saver", meta->saver->restore_op_name);
    for (size_t i = 0; i < meta->n_signatures; i++)
        if (!walk_signature(&walk, meta->signatures[i]->value))
            return mfs_tf_refuse_needed(error, "signature", meta->signatures[i]->key);
    for (size_t i = 0; i < meta->n_assets; i++)
        if (!walk_message(&walk, meta->assets[i]))
            return mfs_tf_refuse_needed(error, "asset", mfs_proto_text(meta->assets[i]->filename));
    for (size_t i = 0; i < meta->n_collections; i++)
        if (!update_collection(body, meta->collections[i], error))
            return false;
    return true;
}
