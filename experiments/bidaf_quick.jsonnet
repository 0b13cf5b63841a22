// BiDAF in three epochs.
(import 'bidaf.jsonnet') + (import 'lib/quick.libsonnet') + { trainer+: { num_epochs: 3 } }
