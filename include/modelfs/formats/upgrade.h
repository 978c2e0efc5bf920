/* `check --for`: what keeps a newer loader from loading a model, and the edits that repair it. */
#pragma once

#include "modelfs/formats/format.h"

typedef struct {
    const char *name;  /* as typed after --for */
    const char *reads; /* for people: what this loader takes, with the remedy for the rest */
} MfsUpgradeTarget;

/* It ends in a row with no name. */
extern const MfsUpgradeTarget mfs_upgrade_targets[];
const MfsUpgradeTarget *mfs_upgrade_find_target(const char *name);

typedef struct {
    char *place;   /* a path in the model; NULL for the model as a whole */
    char *problem; /* with the remedy, unless it is repairable */
    bool repairable;
    const char *cost; /* what the repair loses, as a clause; NULL for nothing */
    bool is_repaired; /* by the upgrade's edits */
} MfsObstacle;

struct MfsUpgrade {
    const MfsUpgradeTarget *target;
    MfsEdits *edits;    /* to receive the repairs; NULL to make none */
    bool accepts_costs; /* the model is a copy, so that a repair may lose something */
    GArray *obstacles;  /* MfsObstacle */
};

MfsUpgrade mfs_upgrade_new(const MfsUpgradeTarget *target);
void mfs_upgrade_clear(MfsUpgrade *upgrade);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MfsUpgrade, mfs_upgrade_clear)

/* Finds the obstacles. To repair them, `model` must have been opened with MFS_LAYOUT_NAMES. */
bool mfs_upgrade_examine(MfsUpgrade *upgrade, const MfsModel *model, GError **error);

/* For formats. Takes over the obstacle's strings, and says whether its repair is to be made. */
bool mfs_upgrade_add(MfsUpgrade *upgrade, MfsObstacle obstacle);
