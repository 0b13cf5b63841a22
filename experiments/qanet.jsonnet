// QANet, 128 wide with 8 heads (report 1).
(import 'lib/report1.libsonnet') {
  heads:: 8,
  model+: { encoder: $.qanet_encoder } + $.qanet_head,
}
