#include "settings.h"

#include "modelfs/base/text.h"

typedef struct {
    const char *class_name;
    const MfsJsonValue *config;
    const char *name;
} Setting;

static bool is_for(const MfsKeras3SettingRule *rule, MfsKeras3Kind kind, const char *class_name)
{
    return rule->kind == kind && (!rule->classes || mfs_text_is_one_of(class_name, rule->classes));
}

bool mfs_keras3_drops_setting(MfsKeras3Kind kind, const char *class_name, const char *name)
{
    for (const MfsKeras3SettingRule *rule = mfs_keras3_setting_rules; rule->settings; rule++)
        if (rule->action == MFS_KERAS3_DROP && !rule->values && is_for(rule, kind, class_name) &&
            mfs_text_is_one_of(name, rule->settings))
            return true;
    return false;
}

static void add_setting(const MfsKeras3Review *review, const MfsKeras3SettingRule *rule,
                        Setting setting)
{
    g_autofree char *member = g_strdup_printf("\"%s\": %s", setting.name, rule->text);
    if (mfs_keras3_offer_repair(review, NULL, "%s lacks %s, and Keras 3 assumes otherwise",
                                setting.class_name, member))
        mfs_keras3_add_member(review, setting.config, member);
}

static void change_setting(const MfsKeras3Review *review, const MfsKeras3SettingRule *rule,
                           Setting setting, const MfsJsonValue *key)
{
    g_autofree char *value = mfs_json_text(mfs_json_value_of(key));
    bool matches = !rule->values || mfs_text_is_one_of(value, rule->values);
    bool breaks_keras2 = rule->breaks_keras2 == MFS_KERAS3_EVERYWHERE ||
                         (rule->breaks_keras2 == MFS_KERAS3_IN_H5 && review->source.is_h5);
    const char *cost = breaks_keras2 ? MFS_KERAS3_BREAKS_KERAS2 : NULL;
    if (rule->action == MFS_KERAS3_RENAME) {
        if (mfs_keras3_offer_repair(review, cost, "Keras 3 calls %s's setting '%s' '%s'",
                                    setting.class_name, setting.name, rule->text))
            mfs_json_splice_string(review->splice, key, rule->text);
    } else if (rule->action == MFS_KERAS3_REPLACE) {
        if (matches && mfs_keras3_offer_repair(review, cost, "Keras 3 writes %s's %s=%s as %s",
                                               setting.class_name, setting.name, value, rule->text))
            mfs_json_splice_raw(review->splice, mfs_json_value_of(key), rule->text);
    } else if (!matches) {
        mfs_keras3_report(review, "Keras 3's %s has nothing for %s=%s; %s", setting.class_name,
                          setting.name, value, rule->text);
    } else if (mfs_keras3_offer_repair(review, cost, "Keras 3's %s has no setting '%s'",
                                       setting.class_name, setting.name)) {
        mfs_json_splice_remove(review->splice, key);
    }
}

void mfs_keras3_review_settings(const MfsKeras3Review *review, MfsKeras3Kind kind,
                                const char *class_name, const MfsJsonValue *config)
{
    for (const MfsKeras3SettingRule *rule = mfs_keras3_setting_rules; rule->settings; rule++) {
        g_auto(GStrv) names =
            is_for(rule, kind, class_name) ? g_strsplit(rule->settings, " ", -1) : NULL;
        for (char **name = names; name && *name; name++) {
            Setting setting = {class_name, config, *name};
            const MfsJsonValue *key = mfs_json_key(config, *name);
            if (rule->action == MFS_KERAS3_ADD && !key)
                add_setting(review, rule, setting);
            else if (rule->action != MFS_KERAS3_ADD && key)
                change_setting(review, rule, setting, key);
        }
    }
}
