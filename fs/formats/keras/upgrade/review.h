/* What the parts of the upgrade share while they go through one JSON document. */
#pragma once

#include "keras3.h"

#define MFS_KERAS3_BREAKS_KERAS2 "Keras 2 does not load the result"

typedef struct {
    MfsKeras3Source source;
    MfsUpgrade *upgrade;
    MfsJsonSplice *splice;      /* of the document */
    const char *document;       /* its name under meta/ */
    const MfsKerasLayer *layer; /* the one under review, which is the place of an obstacle */
} MfsKeras3Review;

/* Notes an obstacle, and says whether to repair it now. `cost` is as in MfsObstacle. */
bool mfs_keras3_offer_repair(const MfsKeras3Review *review, const char *cost, const char *format,
                             ...) G_GNUC_PRINTF(3, 4);
/* Notes an obstacle that has no repair. The text ends in a remedy. */
void mfs_keras3_report(const MfsKeras3Review *review, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The same review, about another layer. */
MfsKeras3Review mfs_keras3_review_of(const MfsKeras3Review *review, const MfsKerasLayer *layer);
/* Adds `member`, such as "\"a\": 1", to an object that has some already. */
void mfs_keras3_add_member(const MfsKeras3Review *review, const MfsJsonValue *object,
                           const char *member);
