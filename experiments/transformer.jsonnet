// Fine-tunes the Hugging Face encoder that QA_ENCODER names, under a span head.
local sources = import 'lib/sources.libsonnet';

(import 'lib/base.libsonnet') {
  verifier:: false,
  pieces:: { type: 'qa_transformer', model_name: sources.encoder('FacebookAI/roberta-base') },

  vocabulary: { type: 'empty' },
  dataset_reader+: { tokenizer: $.pieces, token_indexers: { pieces: $.pieces }, window: 384, stride: 256 },
  model+: {
    type: if $.verifier then 'qa_verified' else 'qa_span',
    embedder: { type: 'basic', token_embedders: { pieces: $.pieces { trainable: true } } },
    head: { type: 'qa_linear' },
  },
  trainer+: {
    num_epochs: 2,
    grad_norm: 1,
    optimizer: {
      type: 'adamw',
      lr: 3e-5,
      weight_decay: 0.01,
      parameter_groups: [[['bias', '(?i)layer_?norm'], { weight_decay: 0 }]],
    },
    learning_rate_scheduler: { type: 'linear_with_warmup', warmup_steps: 200 },
  },
}
