#include "modelfs/formats/upgrade.h"

const MfsUpgradeTarget mfs_upgrade_targets[] = {
    {"keras3", "Keras 3's load_model reads only whole .h5 and .keras models; load a SavedModel "
               "with tf_keras and save it as .h5, and give weights alone to load_weights"},
    {0},
};

const MfsUpgradeTarget *mfs_upgrade_find_target(const char *name)
{
    for (const MfsUpgradeTarget *target = mfs_upgrade_targets; target->name; target++)
        if (g_ascii_strcasecmp(name, target->name) == 0)
            return target;
    return NULL;
}

static void clear_obstacle(void *pointer)
{
    MfsObstacle *obstacle = pointer;
    g_free(obstacle->place);
    g_free(obstacle->problem);
}

MfsUpgrade mfs_upgrade_new(const MfsUpgradeTarget *target)
{
    MfsUpgrade upgrade = {target, .obstacles = g_array_new(false, false, sizeof(MfsObstacle))};
    g_array_set_clear_func(upgrade.obstacles, clear_obstacle);
    return upgrade;
}

void mfs_upgrade_clear(MfsUpgrade *upgrade)
{
    g_clear_pointer(&upgrade->obstacles, g_array_unref);
}

bool mfs_upgrade_add(MfsUpgrade *upgrade, MfsObstacle obstacle)
{
    obstacle.is_repaired =
        upgrade->edits && obstacle.repairable && (!obstacle.cost || upgrade->accepts_costs);
    g_array_append_val(upgrade->obstacles, obstacle);
    return obstacle.is_repaired;
}

bool mfs_upgrade_examine(MfsUpgrade *upgrade, const MfsModel *model, GError **error)
{
    if (g_strcmp0(model->backend->upgrade_target, upgrade->target->name) == 0)
        return model->backend->upgrade(model, upgrade, error);
    char *problem =
        g_strdup_printf("this is a %s, and %s", model->backend->kind, upgrade->target->reads);
    mfs_upgrade_add(upgrade, (MfsObstacle){.problem = problem});
    return true;
}
