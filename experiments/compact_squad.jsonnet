// builtin:compact's first stage: MiniLM in a sieve, taught SQuAD by a larger reader.
local sources = import 'lib/sources.libsonnet';

(import 'transformer.jsonnet') {
  batch_size:: 128,
  teacher:: sources.teacher('hf://deepset/roberta-base-squad2'),
  pieces+:: { model_name: sources.encoder('cross-encoder/ms-marco-MiniLM-L6-v2') },

  data_loader+: if $.teacher == null then {} else { neighbours: 0.2 },
  model+: {
    type: 'qa_sieve',
    embedder: { type: 'qa_sieve', model_name: $.pieces.model_name, threshold: 1e-3, growth: 1.5 },
  },
  trainer+: {
    num_epochs: 10,
    patience: null,
    optimizer+: {
      lr: 2.5e-4,
      parameter_groups: [
        [['gates', 'match'], { lr: 2e-3, weight_decay: 0 }],
        [['(layers|inputs|head).*(bias|norm)'], { weight_decay: 0 }],
      ],
    },
    learning_rate_scheduler+: { warmup_steps: 500 },
  },
}
