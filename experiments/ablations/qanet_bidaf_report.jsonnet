// QANet-BiDAF as report 1 trained it.
(import '../qanet_bidaf.jsonnet') { as_reported:: true }
