// builtin:compact's third stage: reworded questions, long answers, and text that is laid out as manuals are.
local sources = import 'lib/sources.libsonnet';

(import 'compact_natural.jsonnet') {
  start:: sources.start('runs/compact_natural'),
  templated:: 6000,
  varied:: [{ type: 'qa_synonyms', share: 0.5 }, { type: 'qa_layout', share: 0.25 }] + $.typed,

  random_seed: 2,
  numpy_seed: 2,
  pytorch_seed: 2,
  data_loader+: {
    mix: [
      { path: sources.natural, weight: 0.55, negatives: 0.35, augmenters: $.varied },
      { weight: 0.035, unanswerable_weight: 0, negatives: 0.3, augmenters: $.varied },
      { weight: 0.4, unanswerable_weight: 0, min_answer_words: 8, augmenters: $.varied },
      { weight: 0.015, unanswerable_weight: 0.06 },
      { type: 'qa_templates', count: $.templated, augmenters: $.typed },
    ],
  },
  model+: {
    embedder+: { dropout: 0.1, threshold: 6e-4, growth: 1.15 },
    initializer: if $.start == 'none' then null else { regexes: [['.*', { type: 'qa_reader', model: $.start }]] },
  },
  trainer+: { optimizer+: { lr: 1e-4 } },
}
