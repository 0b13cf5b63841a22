// `qanet_xl` at half its width, with two blocks in the model encoder in place of seven.
(import 'qanet_xl.jsonnet') + (import 'lib/muon.libsonnet') + {
  hidden:: 64,
  heads:: 2,
  dropout:: 0.05,
  model+: { head+: { encoder+: { num_blocks: 2 } } },
  trainer+: { num_epochs: 3 },
}
