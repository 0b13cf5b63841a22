// The reader that ships as builtin:compact. Its card lists the four stages to train first.
// This last one leans to questions that share few words with their passage, and to long answers.
local sources = import 'lib/sources.libsonnet';

(import 'compact_deep.jsonnet') {
  start:: sources.start('runs/compact_deep'),
  templated:: 5000,
  loose:: [{ type: 'qa_excerpt', share: 0.5 }, { type: 'qa_vague', share: 0.5 }] + $.varied,

  random_seed: 4,
  numpy_seed: 4,
  pytorch_seed: 4,
  data_loader+: {
    mix: [
      { path: sources.natural, weight: 0.6, negatives: 0.4, augmenters: $.varied },
      { weight: 0.12, unanswerable_weight: 0.22, augmenters: [{ type: 'qa_excerpt', share: 0 }] },
      { weight: 0.08, unanswerable_weight: 0, negatives: 0.35, augmenters: $.loose },
      { weight: 0.4, unanswerable_weight: 0, min_answer_words: 8, augmenters: $.loose },
      { type: 'qa_templates', count: $.templated, augmenters: $.typed },
    ],
  },
  model+: {
    initializer: if $.start == 'none' then null else { regexes: [['.*', { type: 'qa_reader', model: $.start }]] },
  },
  trainer+: { optimizer+: { lr: 7e-5 } },
}
