// A check of the set-up: a small hybrid learns the packaged sample by heart. `make demo` runs it.
(import 'qanet_bidaf.jsonnet') {
  hidden:: 32,
  batch_size:: 8,
  trainer+: {
    num_epochs: 20,
    patience: null,
    optimizer+: { lr: 5e-3 },
    learning_rate_scheduler+: { warmup_steps: 10 },
  },
}
