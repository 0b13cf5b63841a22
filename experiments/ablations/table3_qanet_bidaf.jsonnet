// QANet-BiDAF in report 1's table 3.
(import '../qanet_bidaf.jsonnet') + (import '../lib/table3.libsonnet')
