// BiDAF-QANet in report 1's table 3.
(import '../bidaf_qanet.jsonnet') + (import '../lib/table3.libsonnet')
