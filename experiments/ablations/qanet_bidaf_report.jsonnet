// QANet-BiDAF as report 1 describes it.
(import '../qanet_bidaf.jsonnet') { as_reported:: true }
