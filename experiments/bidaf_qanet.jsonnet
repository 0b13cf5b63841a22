// BiDAF's embedding encoder under QANet's model encoder (report 1).
(import 'lib/report1.libsonnet') {
  model+: { encoder: $.lstm } + $.qanet_head,
}
