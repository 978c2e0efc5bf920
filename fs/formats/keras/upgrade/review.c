#include "review.h"

static char *place_of(const MfsKeras3Review *review)
{
    const MfsKerasLayer *layer = review->layer;
    if (!layer || !layer->parent)
        return g_strconcat("meta/", review->document, NULL);
    GString *place = g_string_new(layer->name);
    for (layer = layer->parent; layer->parent; layer = layer->parent)
        g_string_prepend(g_string_prepend_c(place, '/'), layer->name);
    return g_string_free(place, false);
}

bool mfs_keras3_offer_repair(const MfsKeras3Review *review, const char *cost, const char *format,
                             ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *problem = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return mfs_upgrade_add(review->upgrade,
                           (MfsObstacle){place_of(review), problem, .repairable = true, cost});
}

void mfs_keras3_report(const MfsKeras3Review *review, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *problem = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    mfs_upgrade_add(review->upgrade, (MfsObstacle){place_of(review), problem});
}

MfsKeras3Review mfs_keras3_review_of(const MfsKeras3Review *review, const MfsKerasLayer *layer)
{
    MfsKeras3Review other = *review;
    other.layer = layer;
    return other;
}

void mfs_keras3_add_member(const MfsKeras3Review *review, const MfsJsonValue *object,
                           const char *member)
{
    g_autofree char *text = g_strconcat(member, ", ", NULL);
    mfs_json_splice_surround(review->splice, mfs_json_first(object), text, "");
}
