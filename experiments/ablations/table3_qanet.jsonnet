// QANet in report 1's table 3.
(import '../qanet.jsonnet') + (import '../lib/table3.libsonnet')
