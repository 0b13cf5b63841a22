// BiDAF with character embeddings (report 1).
(import 'lib/report1.libsonnet') {
  hidden:: 100,
  dropout:: 0.2,
  model+: { encoder: $.lstm } + $.bidaf_head,
  reported_batch_size:: 64,
  reported_trainer+:: {
    optimizer: { type: 'adadelta', lr: 0.5 },
    learning_rate_scheduler: null,
    moving_average+: { decay: 0.999 },
  },
}
