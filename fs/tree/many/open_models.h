/* Opening the models of a folder on demand, noticing changes to their files, and closing them. */
#pragma once

#include "place.h"

/* Takes over `session`. Needs the router's lock. */
void mfs_open_models_add(MfsRouter *router, MfsPlace *model, MfsSession *session);
/* Routes to the models at or below `top` that are open now, as an array of MfsRoute. */
GArray *mfs_open_models_within(MfsRouter *router, const MfsPlace *top);
bool mfs_open_models_hold_edits(MfsRouter *router, const MfsPlace *top);
/* Retires a model whose files have changed, unless it holds edits. Gives false if it is retired. */
bool mfs_open_models_confirm(MfsRouter *router, MfsPlace *model);
/* Closes the unused models that are retired, long idle or too many. Gives false if none was. */
bool mfs_open_models_close_idle(MfsRouter *router);

/* The thread that does both every second, so that a deleted model's disk space is freed. */
bool mfs_open_models_start_closer(MfsRouter *router, GError **error);
void mfs_open_models_stop_closer(MfsRouter *router);
