// The input layer of the reports' models: words, characters, token features and context.
local sources = import 'sources.libsonnet';
local choice(field, name, options) =
  if std.objectHas(options, name) then options[name]
  else error field + ' must be one of: ' + std.join(', ', std.objectFields(options));

(import 'base.libsonnet') {
  hidden:: error 'set hidden',
  dropout:: error 'set dropout',
  embedding_width:: $.hidden,
  word_dropout:: $.dropout,
  character_width:: 64,  // 0 leaves characters out
  train_unknown:: true,
  feature_set:: if $.as_reported then 'none' else 'match',
  language_model:: 'none',
  verifier:: false,
  plausible_weight:: 0,  // needs the verifier
  no_answer_weight:: 1,
  no_answer_factor:: null,  // s; null fits it
  question_cap:: null,

  features:: choice('feature_set', $.feature_set, {
    none: [],
    match: ['exact_match', 'lower_match'],
    all: $.all_features,
  }),
  contextual:: choice('language_model', $.language_model, {
    none: null,
    transformer_xl: $.transformer_xl,
    hugging_face: $.hugging_face,
  }),

  all_features:: ['pos', 'entity', 'exact_match', 'lower_match', 'lemma_match', 'tfidf'],
  transformer_xl:: {
    type: 'qa_transformer_xl',
    model_name: sources.encoder('transfo-xl/transfo-xl-wt103'),
  },
  hugging_face:: {
    type: 'qa_transformer',
    model_name: sources.encoder('sentence-transformers/all-MiniLM-L6-v2'),
  },

  // `as_reported` follows the reports, and their models' public code where they are silent.
  as_reported:: false,
  reported_network:: $.as_reported,  // their networks' details, and a cap on an answer's length
  reported_batch_size:: 32,
  reported_trainer:: {},
  reported_cap(tokens):: if $.reported_network then tokens,
  batch_size:: if $.as_reported then $.reported_batch_size else 128,
  trainer+: if $.as_reported then $.reported_trainer else {
    num_epochs: 6,
    patience: null,
    optimizer: { type: 'adam', lr: 3e-3, betas: [0.9, 0.99] },
    learning_rate_scheduler: { type: 'linear_with_warmup', warmup_steps: 200 },
    moving_average: { type: 'qa_exponential', decay: 0.999 },
  },

  vocabulary: { type: 'qa_vectors', pretrained_file: sources.vectors },
  dataset_reader+: {
    question_cap: $.question_cap,
    token_indexers: {
      words: { type: 'qa_words' },
      [if $.character_width > 0 then 'characters']: { type: 'qa_characters' },
      [if $.features != [] then 'features']: {
        type: 'qa_features',
        features: $.features,
        pipeline: sources.pipeline,
      },
      [if $.contextual != null then 'contextual']: {
        type: $.contextual.type,
        model_name: $.contextual.model_name,
      },
    },
  },
  model+: {
    type: if $.verifier then 'qa_verified' else 'qa_span',
    [if $.plausible_weight > 0 then 'plausible_weight']: $.plausible_weight,
    no_answer_weight: $.no_answer_weight,
    no_answer_factor: $.no_answer_factor,
    embedder: {
      type: 'qa_highway',
      hidden_dim: $.embedding_width,
      token_embedders: {
        words: {
          type: 'qa_words',
          pretrained_file: sources.vectors,
          train_unknown: $.train_unknown,
          dropout: $.word_dropout,
        },
        [if $.character_width > 0 then 'characters']: {
          type: 'qa_characters',
          embedding_dim: $.character_width,
          num_filters: $.character_width,
          dropout: $.word_dropout / 2,
        },
      },
      appended: {
        [if $.features != [] then 'features']: { type: 'qa_features', features: $.features },
        [if $.contextual != null then 'contextual']: $.contextual,
      },
    },
  },
}
