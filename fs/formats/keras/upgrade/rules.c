/* From the constructors of Keras 3.15, and what Keras 2.2 to 2.19 write in get_config(). */
#include "rules.h"

#include <stddef.h>

#define PORT "port it, and pass it to load_model in custom_objects"
#define PORT_OR_SKIP PORT ", or load with compile=False"

#define LOSS_FUNCTIONS                                                                             \
    "binary_crossentropy binary_focal_crossentropy categorical_crossentropy "                      \
    "categorical_focal_crossentropy categorical_hinge cosine_similarity hinge huber "              \
    "kl_divergence log_cosh mean_absolute_error mean_absolute_percentage_error "                   \
    "mean_squared_error mean_squared_logarithmic_error poisson sparse_categorical_crossentropy "   \
    "squared_hinge"

const MfsKeras3Builtins mfs_keras3_builtins[] = {
    [MFS_KERAS3_LAYER] =
        {"layer", "keras.layers",
         "Activation ActivityRegularization Add AdditiveAttention AlphaDropout Attention Average "
         "AveragePooling1D AveragePooling2D AveragePooling3D BatchNormalization Bidirectional "
         "CategoryEncoding CenterCrop Concatenate Conv1D Conv1DTranspose Conv2D Conv2DTranspose "
         "Conv3D Conv3DTranspose ConvLSTM1D ConvLSTM2D ConvLSTM3D Cropping1D Cropping2D Cropping3D "
         "Dense DepthwiseConv1D DepthwiseConv2D Discretization Dot Dropout ELU EinsumDense "
         "Embedding Flatten Functional GRU GRUCell GaussianDropout GaussianNoise "
         "GlobalAveragePooling1D GlobalAveragePooling2D GlobalAveragePooling3D GlobalMaxPooling1D "
         "GlobalMaxPooling2D GlobalMaxPooling3D GroupNormalization HashedCrossing Hashing Identity "
         "InputLayer IntegerLookup LSTM LSTMCell LayerNormalization LeakyReLU Masking MaxPooling1D "
         "MaxPooling2D MaxPooling3D Maximum Minimum Model MultiHeadAttention Multiply "
         "Normalization PReLU Permute Pipeline RNN RandomBrightness RandomContrast "
         "RandomFlip RandomRotation RandomTranslation RandomZoom ReLU RepeatVector Rescaling "
         "Reshape Resizing SeparableConv1D SeparableConv2D Sequential SimpleRNN SimpleRNNCell "
         "Softmax SpatialDropout1D SpatialDropout2D SpatialDropout3D SpectralNormalization "
         "StackedRNNCells StringLookup Subtract TextVectorization TimeDistributed "
         "UnitNormalization UpSampling1D UpSampling2D UpSampling3D ZeroPadding1D ZeroPadding2D "
         "ZeroPadding3D",
         "", PORT},
    [MFS_KERAS3_ACTIVATION] = {"activation", NULL, "",
                               "elu exponential gelu hard_silu hard_swish leaky_relu linear "
                               "log_sigmoid log_softmax mish relu relu6 selu sigmoid silu softmax "
                               "softplus softsign swish tanh",
                               MFS_KERAS3_REBUILD},
    [MFS_KERAS3_INITIALIZER] = {"initializer", NULL,
                                "Constant GlorotNormal GlorotUniform HeNormal HeUniform Identity "
                                "LecunNormal LecunUniform Ones Orthogonal RandomNormal "
                                "RandomUniform TruncatedNormal VarianceScaling Zeros",
                                "", PORT},
    [MFS_KERAS3_REGULARIZER] = {"regularizer", NULL, "L1 L1L2 L2 OrthogonalRegularizer", "", PORT},
    [MFS_KERAS3_CONSTRAINT] = {"constraint", NULL, "MaxNorm MinMaxNorm NonNeg UnitNorm", "", PORT},
    [MFS_KERAS3_OPTIMIZER] = {"optimizer", "keras.optimizers",
                              "Adadelta Adafactor Adagrad Adam AdamW Adamax Ftrl Lion Nadam "
                              "RMSprop SGD",
                              "", PORT_OR_SKIP},
    [MFS_KERAS3_SCHEDULE] = {"schedule", "keras.optimizers.schedules",
                             "CosineDecay CosineDecayRestarts ExponentialDecay InverseTimeDecay "
                             "PiecewiseConstantDecay PolynomialDecay",
                             "", PORT_OR_SKIP},
    [MFS_KERAS3_LOSS] = {"loss", "keras.losses",
                         "BinaryCrossentropy BinaryFocalCrossentropy CategoricalCrossentropy "
                         "CategoricalFocalCrossentropy CategoricalHinge CosineSimilarity Hinge "
                         "Huber KLDivergence LogCosh MeanAbsoluteError MeanAbsolutePercentageError "
                         "MeanSquaredError MeanSquaredLogarithmicError Poisson "
                         "SparseCategoricalCrossentropy SquaredHinge",
                         LOSS_FUNCTIONS, PORT_OR_SKIP},
    [MFS_KERAS3_METRIC] =
        {"metric", "keras.metrics",
         "AUC Accuracy BinaryAccuracy BinaryCrossentropy BinaryIoU CategoricalAccuracy "
         "CategoricalCrossentropy CategoricalHinge CosineSimilarity F1Score FBetaScore "
         "FalseNegatives FalsePositives Hinge IoU KLDivergence LogCoshError Mean MeanAbsoluteError "
         "MeanAbsolutePercentageError MeanIoU MeanMetricWrapper MeanSquaredError "
         "MeanSquaredLogarithmicError OneHotIoU OneHotMeanIoU Poisson Precision PrecisionAtRecall "
         "R2Score Recall RecallAtPrecision RootMeanSquaredError SensitivityAtSpecificity "
         "SparseCategoricalAccuracy SparseCategoricalCrossentropy SparseTopKCategoricalAccuracy "
         "SpecificityAtSensitivity SquaredHinge Sum TopKCategoricalAccuracy TrueNegatives "
         "TruePositives",
         LOSS_FUNCTIONS " binary_accuracy categorical_accuracy sparse_categorical_accuracy "
                        "sparse_top_k_categorical_accuracy top_k_categorical_accuracy",
         PORT_OR_SKIP},
};

#define DEPTHWISE "DepthwiseConv1D DepthwiseConv2D SeparableConv1D SeparableConv2D"
#define TRANSPOSED "Conv1DTranspose Conv2DTranspose Conv3DTranspose"
#define SPATIAL_DROPOUT "SpatialDropout1D SpatialDropout2D SpatialDropout3D"

/* Short forms, so that a rule fits a line. */
#define LAYER MFS_KERAS3_LAYER
#define DROP MFS_KERAS3_DROP
#define REBUILD MFS_KERAS3_REBUILD

const MfsKeras3SettingRule mfs_keras3_setting_rules[] = {
    {LAYER, DROP, NULL, "dynamic", "false", REBUILD},
    {LAYER, DROP, DEPTHWISE " " TRANSPOSED, "groups", "1", REBUILD},
    {LAYER, DROP, DEPTHWISE, "kernel_initializer kernel_regularizer kernel_constraint"},
    {LAYER, DROP, MFS_KERAS3_RECURRENT_LAYERS, "time_major", "false",
     "transpose the layer's input and output to batch-major, " REBUILD},
    {LAYER, DROP, MFS_KERAS3_RECURRENT_LAYERS, "num_constants", "0 null", REBUILD},
    /* It chose between ways to one result. LSTM and GRU still take it. */
    {LAYER, DROP, "SimpleRNN ConvLSTM2D", "implementation"},
    {LAYER, MFS_KERAS3_ADD, "GRU GRUCell", "reset_after", NULL, "false"},
    /* Keras 3 takes these shapes from the layer's call. */
    {LAYER, DROP, "MultiHeadAttention", "query_shape key_shape value_shape",
     .breaks_keras2 = MFS_KERAS3_EVERYWHERE},
    {LAYER, DROP, "Attention AdditiveAttention", "causal", "false",
     "call the layer with use_causal_mask=True, " REBUILD},
    {LAYER, DROP, SPATIAL_DROPOUT, "noise_shape", "null", REBUILD},
    {LAYER, DROP, SPATIAL_DROPOUT " Discretization", "trainable"}, /* they have no weights */
    {LAYER, DROP, "BatchNormalization", "virtual_batch_size adjustment", "null", REBUILD},
    {MFS_KERAS3_INITIALIZER, DROP, NULL, "dtype", "\"float32\"", REBUILD},
    {MFS_KERAS3_OPTIMIZER, MFS_KERAS3_RENAME, NULL, "lr", NULL, "learning_rate"},
    {MFS_KERAS3_OPTIMIZER, DROP, "Nadam", "schedule_decay", "0.004", "load with compile=False"},
    {MFS_KERAS3_OPTIMIZER, DROP, NULL, "jit_compile"}, /* it changed only the speed */
    {MFS_KERAS3_OPTIMIZER, DROP, NULL, "is_legacy_optimizer", .breaks_keras2 = MFS_KERAS3_IN_H5},
    {MFS_KERAS3_LOSS, DROP, NULL, "fn"}, /* the class implies it */
    {MFS_KERAS3_LOSS, MFS_KERAS3_REPLACE, NULL, "reduction", "\"auto\"", "\"sum_over_batch_size\""},
    {0},
};

const MfsKeras3FunctionRule mfs_keras3_function_rules[] = {
    {"mse MSE", "mean_squared_error"},
    {"mae MAE", "mean_absolute_error"},
    {"mape MAPE", "mean_absolute_percentage_error"},
    {"msle MSLE", "mean_squared_logarithmic_error"},
    {"bce BCE", "binary_crossentropy"},
    {"kld KLD kullback_leibler_divergence", "kl_divergence"},
    {"logcosh", "log_cosh"},
    {"huber_loss", "huber"},
    {"softmax_v2", "softmax"},
    {"log_softmax_v2", "log_softmax"},
    {0},
};

const MfsKeras3LostLayer mfs_keras3_lost_layers[] = {
    {"TFOpLambda SlicingOpLambda TensorFlowOpLayer InstanceMethod InstanceProperty ClassMethod",
     "Keras 3 has no layers for TensorFlow's operations; write this one with keras.ops, " REBUILD},
    {"Lambda", "a Lambda holds the name or the bytecode of a Python function, which a file cannot "
               "carry over; " REBUILD},
    {"DenseFeatures SequenceFeatures",
     "Keras 3 has no feature columns; use keras.utils.FeatureSpace and copy the weights over, or "
     "stay with tf_keras"},
    {"CuDNNLSTM CuDNNGRU", "Keras 3 has no CuDNN layers; in tf_keras, load the weights into a "
                           "model with LSTM or GRU, and save that"},
    {"RandomCrop", "when predicting, Keras 2 resized the image, and Keras 3 cuts out its centre; "
                   "use Resizing(crop_to_aspect_ratio=True) for that, " REBUILD},
    {"ThresholdedReLU", "Keras 3 has no ThresholdedReLU; use ReLU(threshold=theta), " REBUILD},
    {"LocallyConnected1D LocallyConnected2D RandomHeight RandomWidth",
     "Keras 3 has dropped this class of layer; write it as a layer of your own, or stay with "
     "tf_keras"},
    {0},
};
