// builtin:compact's second stage: compact_squad goes on to questions that real people asked.
local sources = import 'lib/sources.libsonnet';

(import 'compact_squad.jsonnet') {
  batch_size:: 32,
  teacher:: null,
  start:: sources.start('runs/compact_squad'),
  new_parts:: ['gates', 'match'],  // not pretrained, so they learn faster
  typed:: [{ type: 'qa_keywords', share: 0.2 }, { type: 'qa_lower_case', share: 0.3 }],

  data_loader+: {
    mix: [
      { path: sources.natural, negatives: 0.3, augmenters: $.typed },
      { weight: 0.035, unanswerable_weight: 0.03 },
    ],
  },
  model+: {
    embedder+: { dropout: 0 },
    // The encoder goes part of the way back to its first weights, which know more synonyms.
    initializer: if $.start == 'none' then null else {
      regexes: [
        ['layers|inputs.(?!match)', { type: 'qa_reader', model: $.start, weight: 0.65 }],
        ['gates|head|match', { type: 'qa_reader', model: $.start }],
      ],
    },
  },
  trainer+: {
    num_epochs: 1,
    no_grad: ['inputs.pieces'],
    optimizer+: {
      lr: 1.2e-4,
      parameter_groups: [
        [$.new_parts, { lr: 1e-3, weight_decay: 0 }],
        [['(layers|inputs|head).*(bias|norm)'], { weight_decay: 0 }],
      ],
    },
    learning_rate_scheduler+: { warmup_steps: 40 },
    checkpointer+: { save_every_num_batches: 100 },
  },
}
