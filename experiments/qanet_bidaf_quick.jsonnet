// A narrow hybrid in one epoch, for a first reader on a CPU.
(import 'qanet_bidaf.jsonnet') + (import 'lib/quick.libsonnet') + {
  hidden:: 64,
  heads:: 2,
  trainer+: { num_epochs: 1, learning_rate_scheduler+: { warmup_steps: 100 } },
}
