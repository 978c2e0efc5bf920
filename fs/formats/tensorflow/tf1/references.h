/* Where a meta graph names nodes outside its graph: savers, signatures, assets and collections. */
#pragma once

#include "../graph/graph.h"

/* May replace the reference. False if its node is dead. */
typedef bool (*MfsTf1ReferenceVisitor)(void *context, char **reference);

void mfs_tf1_references_visit_signatures(Tf__MetaGraph *meta, MfsTf1ReferenceVisitor visit,
                                         void *context);
/* Whether the members of a collection are Variable messages. */
bool mfs_tf1_collection_holds_variables(const Tf__CollectionEntry *collection);
/* Makes every reference follow the marks on `body`. Refuses to lose one that a loader needs. */
bool mfs_tf1_references_update(Tf__MetaGraph *meta, MfsTfBody *body, GError **error);
