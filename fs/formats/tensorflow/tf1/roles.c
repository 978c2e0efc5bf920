#include "roles.h"

#include "../bundle/bundle.h"
#include "modelfs/base/text.h"
#include "modelfs/model/name.h"

#include <string.h>

/* A slot is named after its optimizer's class, unless the code gave the optimizer a name. */
static const char *const optimizer_words[] = {
    "Adadelta",      "Adafactor",       "Adagrad",         "AdagradDA", "Adam",   "AdaMax",
    "Adamax",        "AdamW",           "AdamWeightDecay", "AddSign",   "Ftrl",   "LAMB",
    "LARSOptimizer", "LazyAdam",        "Momentum",        "MomentumW", "Nadam",  "OptimizeLoss",
    "PowerSign",     "ProximalAdagrad", "RMSProp",         "RMSprop",   "SGD",    "adafactor_m",
    "adafactor_v",   "adafactor_vc",    "adafactor_vr",    "adam_m",    "adam_v", "beta1_power",
    "beta2_power",   "lamb_m",          "lamb_v",          NULL,
};

static const char *const bookkeeping_words[] = {"global_step", "save_counter", MFS_OBJECT_GRAPH_KEY,
                                                NULL};

/* TensorFlow makes a name unique by adding `_1`, `_2`, and so on. */
static bool is_one_of(const char *const *words, const char *component, size_t size)
{
    size = mfs_text_size_without_number(component, size);
    for (const char *const *word = words; *word; word++)
        if (**word == *component && strncmp(*word, component, size) == 0 && (*word)[size] == '\0')
            return true;
    return false;
}

bool mfs_tf1_is_optimizer_name(const char *name)
{
    while (*name) {
        size_t size = strcspn(name, "/:");
        if (is_one_of(optimizer_words, name, size))
            return true;
        name += size + (name[size] != '\0');
    }
    return false;
}

/*
 * Knows the slots of an optimizer that has a name of the user's own. A built-in optimizer hands
 * its slots to an Apply op, after the weight. Any tf.train.Optimizer puts the ops that update the
 * slot WEIGHT/NAME in a scope called update_WEIGHT.
 */
static bool is_updated_as_slot(const MfsTf1Variable *variable)
{
    const MfsTfNode *node = variable->node;
    g_autofree char *weight = g_path_get_dirname(node->def->name);
    bool has_weight = mfs_tf1_node_variable(mfs_tf_body_find(variable->meta->body, weight));
    g_autofree char *scope = g_strconcat("/update_", weight, "/", NULL);
    for (const MfsTfUse *use = node->uses; use < node->uses + node->use_count; use++) {
        const Tf__Node *user = use->node->def;
        if ((use->input > 0 && strstr(user->op, "Apply")) ||
            (has_weight && strstr(user->name, scope)))
            return true;
    }
    return false;
}

static bool is_bookkeeping(const MfsEntry *entry, const MfsTfNode *reader)
{
    const char *leaf = mfs_name_leaf(entry->name);
    return is_one_of(bookkeeping_words, leaf, strcspn(leaf, ":")) ||
           entry->tensor.dtype == MFS_DTYPE_VARIANT ||
           (reader && g_str_has_prefix(reader->def->op, "LookupTableImport"));
}

static MfsRole role_of(const MfsEntry *entry, MfsTf1Targets targets)
{
    bool is_trainable = false;
    bool is_state = mfs_tf1_is_optimizer_name(entry->name);
    for (const MfsTf1Variable *variable = targets.variables; variable; variable = variable->next) {
        if (variable->is_bookkeeping)
            return MFS_ROLE_OTHER;
        is_trainable |= variable->is_trainable;
        is_state = is_state || (!is_trainable && is_updated_as_slot(variable));
    }
    if (is_bookkeeping(entry, targets.reader))
        return MFS_ROLE_OTHER;
    return is_state && !is_trainable ? MFS_ROLE_OPTIMIZER : MFS_ROLE_WEIGHT;
}

void mfs_tf1_assign_roles(MfsCatalogue *catalogue, const MfsTf1Graphs *graphs)
{
    for (guint i = 0; i < catalogue->entries->len; i++) {
        MfsEntry *entry = catalogue->entries->pdata[i];
        entry->role = role_of(entry, mfs_tf1_graphs_targets(graphs, entry));
    }
}
