/*
 * How Keras 3 differs from Keras 2, as tables. In each, a list is a string of words parted by
 * spaces, and the last row is empty.
 */
#pragma once

/* What a record {"class_name": ..., "config": ...}, or a function's name, stands for. */
typedef enum {
    MFS_KERAS3_LAYER,
    MFS_KERAS3_ACTIVATION,
    MFS_KERAS3_INITIALIZER,
    MFS_KERAS3_REGULARIZER,
    MFS_KERAS3_CONSTRAINT,
    MFS_KERAS3_OPTIMIZER,
    MFS_KERAS3_SCHEDULE,
    MFS_KERAS3_LOSS,
    MFS_KERAS3_METRIC,
} MfsKeras3Kind;

/* What both versions have of one kind. */
typedef struct {
    const char *noun;
    const char *module; /* NULL if Keras 3 goes by the name of the class alone */
    const char *classes;
    const char *functions;
    const char *remedy; /* for any other */
} MfsKeras3Builtins;

/* Indexed by MfsKeras3Kind. */
extern const MfsKeras3Builtins mfs_keras3_builtins[];

typedef enum {
    MFS_KERAS3_DROP,    /* if its value is one of `values`; any other has the remedy `text` */
    MFS_KERAS3_RENAME,  /* to `text` */
    MFS_KERAS3_REPLACE, /* a value that is one of `values`, by the JSON `text` */
    MFS_KERAS3_ADD,     /* where it is absent, with the JSON `text` as its value */
} MfsKeras3Action;

/* Where Keras 2 cannot load a file once a rule has been applied. */
typedef enum { MFS_KERAS3_NOWHERE, MFS_KERAS3_IN_H5, MFS_KERAS3_EVERYWHERE } MfsKeras3Breakage;

typedef struct {
    MfsKeras3Kind kind;
    MfsKeras3Action action;
    const char *classes; /* NULL for every built-in one */
    const char *settings;
    const char *values; /* as JSON; NULL for any, where the setting had no effect */
    const char *text;
    MfsKeras3Breakage breaks_keras2;
} MfsKeras3SettingRule;

extern const MfsKeras3SettingRule mfs_keras3_setting_rules[];

/* Functions that Keras 3 finds only by another name. */
typedef struct {
    const char *old_names;
    const char *name;
} MfsKeras3FunctionRule;

extern const MfsKeras3FunctionRule mfs_keras3_function_rules[];

/* Layers of Keras 2 that nothing in a file can carry over. */
typedef struct {
    const char *classes;
    const char *problem; /* with the remedy */
} MfsKeras3LostLayer;

extern const MfsKeras3LostLayer mfs_keras3_lost_layers[];

#define MFS_KERAS3_REBUILD "rebuild the model in Keras 3 and call load_weights"
#define MFS_KERAS3_RECURRENT_LAYERS                                                                \
    "RNN SimpleRNN LSTM GRU ConvLSTM1D ConvLSTM2D ConvLSTM3D Bidirectional"
