// Three more epochs for fusion_minilm_quick, with more dropout and a second pointer that never abstains.
local sources = import 'lib/sources.libsonnet';

(import 'fusion_minilm_quick.jsonnet') {
  start:: sources.start('runs/fusion_minilm_quick'),
  dropout:: 0.15,
  word_dropout:: 0.15,
  plausible_weight:: 0.5,

  random_seed: 2,
  numpy_seed: 2,
  pytorch_seed: 2,
  model+: {
    // All but the new pointer, and the language model, which training does not change.
    initializer: if $.start == 'none' then null else {
      regexes: [['^(?!plausible|.*_contextual)', { type: 'qa_reader', model: $.start }]],
    },
  },
  trainer+: { num_epochs: 3, optimizer+: { lr: 3e-3, weight_decay: 0.1 } },
}
