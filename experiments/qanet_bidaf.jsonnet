// QANet's embedding encoder under BiDAF's model encoder (report 1).
(import 'lib/report1.libsonnet') {
  model+: { encoder: $.qanet_encoder } + $.bidaf_head,
}
