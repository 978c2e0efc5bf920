/*
 * Tells optimizer state and metrics from weights. A checkpoint records no classes, so this goes
 * by the attributes that Keras and TensorFlow give their objects. A doubtful variable counts as
 * a weight, because `rm --optimizer` removes whatever counts as optimizer state.
 */
#include "objects.h"

#include "modelfs/model/name.h"

#include <string.h>

#define IS_ONE_OF(text, ...) g_strv_contains((const char *const[]){__VA_ARGS__, NULL}, text)

static bool has_variable(const MfsTf2Object *object, const char *name)
{
    const MfsTf2Object *child = mfs_tf2_object_child(object, name);
    return child && child->is_variable;
}

static bool is_optimizer_by_itself(const MfsTf2Object *object)
{
    if (object->slot_count > 0 ||
        IS_ONE_OF(object->identifier, "optimizer", "experimentalOptimizer",
                  "tf_deprecated_optimizer") ||
        (has_variable(object, "iter") && has_variable(object, "decay")) ||
        (mfs_tf2_object_child(object, "_variables") &&
         (has_variable(object, "_iterations") || has_variable(object, "iterations"))) ||
        has_variable(object, "beta1_power"))
        return true;
    for (uint32_t i = 0; i < object->edge_count; i++)
        if (g_str_has_prefix(object->edges[i].name, MFS_EDGE_SLOT_PREFIX))
            return true;
    return false;
}

typedef enum { UNSEEN, MODEL, OPTIMIZER } Side;

typedef struct {
    MfsTf2Objects *objects;
    uint8_t *sides;
    GPtrArray *optimizers;
} Search;

static uint8_t *side_of(const Search *search, const MfsTf2Object *object)
{
    return &search->sides[mfs_tf2_object_id(search->objects, object)];
}

static bool leads_to_optimizer(const MfsTf2Edge *edge)
{
    if (edge->to->is_variable || mfs_tf2_object_is_keras(edge->to))
        return false;
    return g_str_equal(edge->name, "optimizer") || is_optimizer_by_itself(edge->to);
}

/* Marks all that can be reached without going through an optimizer. */
static void mark_model(Search *search)
{
    g_autoptr(GPtrArray) queue = g_ptr_array_new();
    g_ptr_array_add(queue, search->objects->all);
    search->sides[0] = MODEL;
    for (guint next = 0; next < queue->len; next++) {
        const MfsTf2Object *object = queue->pdata[next];
        for (uint32_t i = 0; i < object->edge_count; i++) {
            const MfsTf2Edge *edge = &object->edges[i];
            uint8_t *side = side_of(search, edge->to);
            if (*side != UNSEEN)
                continue;
            *side = leads_to_optimizer(edge) ? OPTIMIZER : MODEL;
            g_ptr_array_add(*side == MODEL ? queue : search->optimizers, edge->to);
        }
    }
}

static void mark_optimizer(const Search *search, MfsTf2Object *optimizer)
{
    if (optimizer->optimizer)
        return;
    g_autoptr(GPtrArray) queue = g_ptr_array_new();
    g_ptr_array_add(queue, optimizer);
    optimizer->optimizer = optimizer;
    for (guint next = 0; next < queue->len; next++) {
        const MfsTf2Object *object = queue->pdata[next];
        for (uint32_t i = 0; i < object->edge_count; i++) {
            MfsTf2Object *to = object->edges[i].to;
            /* Keras 3's optimizer lists the weights that it trains. */
            if (to->optimizer || *side_of(search, to) == MODEL || mfs_tf2_object_is_keras(to) ||
                g_str_equal(object->edges[i].name, "_trainable_variables"))
                continue;
            to->optimizer = optimizer;
            g_ptr_array_add(queue, to);
        }
    }
}

static void mark_slots(MfsTf2Object *holder)
{
    for (uint32_t i = 0; i < holder->slot_count; i++) {
        const MfsTf2Slot *slot = &holder->slots[i];
        slot->variable->optimizer = NULL;
        slot->slot->optimizer = holder->optimizer ? holder->optimizer : holder;
        slot->slot->slot_of = slot->variable;
    }
}

static void mark_metric(MfsTf2Object *metric)
{
    metric->is_metric |= !metric->is_variable;
    for (uint32_t i = 0; i < metric->edge_count; i++) {
        MfsTf2Object *to = metric->edges[i].to;
        to->is_metric |= to->is_variable && !to->is_trainable;
    }
}

/* TensorFlow 2.0 saves a metric as a layer, so only its place in a list of metrics tells. */
static void mark_metrics(const MfsTf2Objects *objects)
{
    g_autofree bool *is_list = g_new0(bool, objects->count);
    g_autofree bool *is_listed = g_new0(bool, objects->count);
    for (size_t id = 0; id < objects->count; id++) {
        const MfsTf2Object *object = &objects->all[id];
        for (uint32_t i = 0; i < object->edge_count; i++)
            if (IS_ONE_OF(object->edges[i].name, "metrics", "_metrics", "_flat_metrics") &&
                !mfs_tf2_object_is_keras(object->edges[i].to))
                is_list[mfs_tf2_object_id(objects, object->edges[i].to)] = true;
    }
    for (size_t id = 0; id < objects->count; id++)
        for (uint32_t i = 0; is_list[id] && i < objects->all[id].edge_count; i++)
            is_listed[mfs_tf2_object_id(objects, objects->all[id].edges[i].to)] = true;
    for (size_t id = 1; id < objects->count; id++) {
        MfsTf2Object *object = &objects->all[id];
        bool looks_like_mean = !mfs_tf2_object_is_keras(object) && has_variable(object, "total") &&
                               has_variable(object, "count");
        if (is_listed[id] || looks_like_mean || g_str_equal(object->identifier, "_tf_keras_metric"))
            mark_metric(object);
    }
}

void mfs_tf2_objects_find_roles(MfsTf2Objects *objects)
{
    g_autofree uint8_t *sides = g_new0(uint8_t, objects->count);
    g_autoptr(GPtrArray) optimizers = g_ptr_array_new();
    Search search = {objects, sides, optimizers};
    mark_model(&search);
    for (guint i = 0; i < optimizers->len; i++)
        mark_optimizer(&search, optimizers->pdata[i]);
    for (size_t id = 0; id < objects->count; id++)
        mark_slots(&objects->all[id]);
    mark_metrics(objects);
}

static bool is_counter_or_seed(const MfsTf2Value *value)
{
    const MfsTensor *tensor = &value->stored->tensor;
    if (tensor->dtype != MFS_DTYPE_INT32 && tensor->dtype != MFS_DTYPE_INT64 &&
        tensor->dtype != MFS_DTYPE_UINT32)
        return false;
    const char *key = value->stored->key;
    const char *end = g_strrstr(key, MFS_KEY_ATTRIBUTES);
    g_autofree char *path = g_strndup(key, end ? (size_t)(end - key) : 0);
    const char *names[] = {mfs_name_leaf(value->object->name), mfs_name_leaf(path)};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (IS_ONE_OF(names[i], "seed_generator_state", "StateVar", "_state_var", "save_counter",
                      "global_step", "step", "epoch", "_train_counter"))
            return true;
    return false;
}

MfsRole mfs_tf2_value_role(const MfsTf2Value *value)
{
    const MfsTf2Object *object = value->object;
    if (!object) /* the graph itself, or what a registered saver wrote */
        return mfs_dtype_width(value->stored->tensor.dtype) ? MFS_ROLE_WEIGHT : MFS_ROLE_OTHER;
    if (!mfs_tf2_value_is_variable(value))
        return MFS_ROLE_OTHER;
    if (object->optimizer)
        return MFS_ROLE_OPTIMIZER;
    return object->is_metric || is_counter_or_seed(value) ? MFS_ROLE_OTHER : MFS_ROLE_WEIGHT;
}
