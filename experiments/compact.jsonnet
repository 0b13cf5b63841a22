// The reader that ships as builtin:compact. Its card lists the four stages to train first.
// This last one halves the feed-forward layers, and leans to loosely worded questions and long answers.
local sources = import 'lib/sources.libsonnet';

(import 'compact_deep.jsonnet') {
  start:: sources.start('runs/compact_deep'),
  templated:: 7000,
  neurons:: 768,

  random_seed: 4,
  numpy_seed: 4,
  pytorch_seed: 4,
  data_loader+: {
    mix: [
      { path: sources.natural, weight: 1.1, negatives: 0.4, augmenters: [{ type: 'qa_vague', share: 0.2 }] + $.varied },
      { weight: 0.09, unanswerable_weight: 0.25 },
      { weight: 0.22, unanswerable_weight: 0, negatives: 0.4, augmenters: $.loose },
      { weight: 1, unanswerable_weight: 0, min_answer_words: 8, augmenters: $.loose },
      { type: 'qa_templates', count: $.templated, augmenters: $.typed },
    ],
  },
  model+: {
    embedder+: { threshold: 6e-4, intermediate_size: $.neurons },
    initializer: if $.start == 'none' then null else {
      regexes: [['.*', { type: 'qa_pruned', model: $.start, path: sources.natural, intermediate_size: $.neurons }]],
    },
  },
  trainer+: { optimizer+: { lr: 9e-5 } },
}
